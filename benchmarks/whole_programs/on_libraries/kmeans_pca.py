"""Reduces features to principal components, and clusters them."""

from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA


def main() -> object:
    features, _ = make_blobs(50_000, 200, centers=20, cluster_std=12, random_state=0)
    reduced = PCA(30, svd_solver="randomized", random_state=0).fit_transform(features)
    clusters = KMeans(40, n_init=2, random_state=0).fit(reduced)
    return float(clusters.inertia_)


if __name__ == "__main__":
    print(main())
