"""Train a classifier with two hidden layers, by minibatch gradient descent with momentum."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float32]

CLASSES = 10
LEARNING_RATE = 0.01
MOMENTUM = 0.9


def forward(inputs: Array, weights: list[Array], biases: list[Array]) -> list[Array]:
    """Return each layer's input, then the logits."""
    activations = [inputs]
    for weight, bias in zip(weights[:-1], biases[:-1], strict=True):
        activations.append(np.maximum(activations[-1] @ weight + bias, 0.0))
    return [*activations, activations[-1] @ weights[-1] + biases[-1]]


def cross_entropy(logits: Array, labels: NDArray[np.int64]) -> tuple[float, Array]:
    """Return the mean loss and its gradient with respect to the logits."""
    rows = np.arange(len(labels))
    shifted = logits - logits.max(axis=1, keepdims=True)
    log_probabilities = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    gradient = np.exp(log_probabilities)
    gradient[rows, labels] -= 1.0
    return float(-log_probabilities[rows, labels].mean()), gradient / len(labels)


def backward(gradient: Array, activations: list[Array], weights: list[Array]) -> list[Array]:
    """Return the gradients of the weights, then those of the biases."""
    weight_gradients: list[Array] = []
    bias_gradients: list[Array] = []
    for layer in reversed(range(len(weights))):
        weight_gradients.insert(0, activations[layer].T @ gradient)
        bias_gradients.insert(0, gradient.sum(axis=0))
        if layer > 0:
            gradient = (gradient @ weights[layer].T) * (activations[layer] > 0.0)
    return weight_gradients + bias_gradients


def main(
    samples: int = 8192,
    features: int = 784,
    hidden: int = 256,
    batch_size: int = 128,
    steps: int = 150,
    seed: int = 0,
) -> tuple[Array, list[Array]]:
    """Return the loss at each step, and the trained weights and biases."""
    rng = np.random.default_rng(seed)
    labels = rng.integers(CLASSES, size=samples)
    prototypes = rng.normal(0.0, 0.15, (CLASSES, features)).astype(np.float32)
    data = prototypes[labels] + rng.standard_normal((samples, features), dtype=np.float32)

    shapes = list(pairwise([features, hidden, hidden, CLASSES]))
    weights = [rng.normal(0.0, np.sqrt(2.0 / shape[0]), shape).astype(np.float32) for shape in shapes]
    biases = [np.zeros(shape[1], dtype=np.float32) for shape in shapes]
    parameters: list[Array] = [*weights, *biases]
    velocities = [np.zeros_like(parameter) for parameter in parameters]

    losses = np.empty(steps, dtype=np.float32)
    for step in range(steps):
        batch = rng.integers(samples, size=batch_size)
        activations = forward(data[batch], weights, biases)
        losses[step], logit_gradient = cross_entropy(activations[-1], labels[batch])
        gradients = backward(logit_gradient, activations, weights)
        for parameter, velocity, gradient in zip(parameters, velocities, gradients, strict=True):
            velocity *= MOMENTUM
            velocity -= LEARNING_RATE * gradient
            parameter += velocity
    return losses, parameters


if __name__ == "__main__":
    losses, _ = main()
    print(f"loss went from {losses[0]:.3f} to {losses[-1]:.3f} in {len(losses)} steps")
