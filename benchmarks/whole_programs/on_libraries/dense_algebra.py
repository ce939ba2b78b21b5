"""The usual factorisations of a covariance matrix."""

import numpy as np
from scipy import linalg


def main() -> object:
    samples = np.random.default_rng(0).standard_normal((3000, 1400))
    covariance = samples.T @ samples
    values, vectors = linalg.eigh(covariance)
    solution = linalg.solve(covariance, vectors)
    factor = linalg.cho_factor(covariance)
    again = linalg.cho_solve(factor, vectors)
    singular = linalg.svd(samples[:1000, :1000], compute_uv=False)
    _, triangle = linalg.qr(samples, mode="economic")
    return float(values[-1] + singular[0] + triangle[0, 0] + (solution - again).sum())


if __name__ == "__main__":
    print(main())
