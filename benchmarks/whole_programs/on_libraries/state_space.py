"""Fits a seasonal model to a time series with a Kalman filter, and forecasts."""

import numpy as np
from statsmodels.tsa.statespace.sarimax import SARIMAX


def main() -> object:
    steps = np.arange(2500)
    noise = np.random.default_rng(0).standard_normal(len(steps))
    series = 3 * np.sin(2 * np.pi * steps / 12) + np.convolve(noise, [1, 0.6, 0.3], mode="same")
    model = SARIMAX(series, order=(1, 0, 1), seasonal_order=(1, 0, 0, 12))
    fitted = model.fit(disp=False, maxiter=200)
    return float(fitted.forecast(24).sum())


if __name__ == "__main__":
    print(main())
