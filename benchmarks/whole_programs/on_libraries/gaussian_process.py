"""Fits a Gaussian process, with a search for its kernel's parameters."""

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel


def main() -> object:
    rng = np.random.default_rng(0)
    inputs = rng.random((1000, 4))
    outputs = np.sin(6 * inputs).sum(axis=1) + 0.1 * rng.standard_normal(len(inputs))
    model = GaussianProcessRegressor(RBF(0.5) + WhiteKernel(0.05)).fit(inputs, outputs)
    _, deviations = model.predict(rng.random((6000, 4)), return_std=True)
    return float(deviations.mean())


if __name__ == "__main__":
    print(main())
