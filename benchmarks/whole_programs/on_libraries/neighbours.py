"""Distances between points, nearest neighbours and a hierarchy of clusters."""

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist


def main() -> object:
    rng = np.random.default_rng(0)
    features = rng.random((4500, 64))
    distances = cdist(features, features)
    points = rng.random((250_000, 3))
    tree = KDTree(points)
    nearest, _ = tree.query(points, k=5)
    hierarchy = linkage(features[:3500], method="ward")
    return float(distances.mean() + nearest.mean() + hierarchy[-1, 2])


if __name__ == "__main__":
    print(main())
