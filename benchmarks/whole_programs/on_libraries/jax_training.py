"""Trains a small network with a jitted step."""

import jax
import jax.numpy as jnp
import numpy as np


def loss(weights: list[jax.Array], inputs: jax.Array, targets: jax.Array) -> jax.Array:
    return jnp.mean((jnp.tanh(inputs @ weights[0]) @ weights[1] - targets) ** 2)


@jax.jit
def step(weights: list[jax.Array], inputs: jax.Array, targets: jax.Array) -> list[jax.Array]:
    slopes = jax.grad(loss)(weights, inputs, targets)
    return [weight - 0.01 * slope for weight, slope in zip(weights, slopes, strict=True)]


def main() -> object:
    rng = np.random.default_rng(0)
    shapes = [(2048, 512), (2048, 16), (512, 512), (512, 16)]
    inputs, targets, *weights = (jnp.asarray(0.1 * rng.standard_normal(shape, "f")) for shape in shapes)
    for _ in range(100):
        weights = jax.block_until_ready(step(weights, inputs, targets))
    return float(np.asarray(weights[1]).sum())


if __name__ == "__main__":
    print(main())
