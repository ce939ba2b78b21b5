"""A collapsing star cluster: all-pairs gravity with a leapfrog integrator, in units where G is 1."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

TIME_STEP = 0.01
# Keeps the force finite when two bodies pass close by.
SOFTENING = 0.05


def accelerations(positions: Array, masses: Array) -> Array:
    offsets = positions[np.newaxis, :, :] - positions[:, np.newaxis, :]
    squared_distances = np.sum(offsets**2, axis=2) + SOFTENING**2
    weights = masses * squared_distances**-1.5
    result: Array = np.einsum("ij,ijk->ik", weights, offsets)
    return result


def main(bodies: int = 500, steps: int = 40, seed: int = 0) -> tuple[Array, Array]:
    """Return the final positions and velocities."""
    rng = np.random.default_rng(seed)
    masses = rng.uniform(0.5, 1.5, bodies) / bodies
    positions = rng.normal(size=(bodies, 3))
    velocities = rng.normal(0.0, 0.1, (bodies, 3))
    velocities -= np.average(velocities, axis=0, weights=masses)

    acceleration = accelerations(positions, masses)
    for _ in range(steps):
        velocities += 0.5 * TIME_STEP * acceleration
        positions += TIME_STEP * velocities
        acceleration = accelerations(positions, masses)
        velocities += 0.5 * TIME_STEP * acceleration
    return positions, velocities


if __name__ == "__main__":
    positions, velocities = main()
    radius, speed = (np.median(np.linalg.norm(vectors, axis=1)) for vectors in (positions, velocities))
    print(f"median radius {radius:.4f}, median speed {speed:.4f}")
