"""Denoises an image, and measures what is left."""

import numpy as np
from scipy import ndimage


def main() -> object:
    image = np.random.default_rng(0).random((1800, 1800))
    median = ndimage.median_filter(image, size=5)
    blurred = ndimage.gaussian_filter(median, sigma=6)
    turned = ndimage.rotate(blurred, 15, reshape=False)
    labels, count = ndimage.label(turned > 0.51)
    distances = ndimage.distance_transform_edt(labels == 0)
    return count, float(distances.max())


if __name__ == "__main__":
    print(main())
