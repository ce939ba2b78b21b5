"""Denoises an image, and divides it into regions in two ways."""

import numpy as np
from skimage import feature, filters, restoration, segmentation


def main() -> object:
    rng = np.random.default_rng(0)
    image = filters.gaussian(rng.random((800, 800)), sigma=8) * 20 + 0.05 * rng.random((800, 800))
    clean = restoration.denoise_nl_means(image, patch_size=5, patch_distance=5, h=0.05)
    edges = feature.canny(clean, sigma=2)
    basins = segmentation.watershed(filters.sobel(clean), markers=400)
    patches = segmentation.slic(clean, n_segments=600, channel_axis=None)
    return int(edges.sum()), int(basins.max()), int(patches.max())


if __name__ == "__main__":
    print(main())
