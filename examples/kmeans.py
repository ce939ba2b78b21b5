"""Cluster Gaussian blobs with Lloyd's k-means."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Labels = NDArray[np.intp]


def assign(data: Array, centres: Array) -> Labels:
    offsets = data[:, np.newaxis, :] - centres[np.newaxis, :, :]
    labels: Labels = (offsets**2).sum(axis=2).argmin(axis=1)
    return labels


def update(data: Array, labels: Labels, centres: Array) -> None:
    for cluster in range(len(centres)):
        members = data[labels == cluster]
        if len(members):
            centres[cluster] = members.mean(axis=0)


def main(
    points: int = 20_000, features: int = 16, clusters: int = 12, iterations: int = 20, seed: int = 0
) -> tuple[Array, Labels]:
    """Return the centres and each point's cluster."""
    rng = np.random.default_rng(seed)
    blobs = rng.normal(0.0, 2.0, (clusters, features))
    data = blobs[rng.integers(clusters, size=points)] + rng.normal(size=(points, features))

    centres = data[rng.choice(points, clusters, replace=False)]
    labels = assign(data, centres)
    for _ in range(iterations):
        update(data, labels, centres)
        labels = assign(data, centres)
    return centres, labels


if __name__ == "__main__":
    centres, labels = main()
    sizes = np.bincount(labels, minlength=len(centres))
    print(f"{len(centres)} clusters of {sizes.min()} to {sizes.max()} points")
