"""Cleans many channels of a recording, and takes their spectra."""

import numpy as np
from scipy import fft, signal


def main() -> object:
    channels = np.random.default_rng(0).standard_normal((32, 400_000))
    band = signal.butter(8, [0.05, 0.3], btype="band", output="sos")
    passed = signal.sosfiltfilt(band, channels)
    smoothed = signal.lfilter([0.1] * 10, [1.0, -0.2], passed)
    resampled = signal.resample_poly(smoothed, 2, 3, axis=1)
    matched = signal.fftconvolve(resampled, resampled[:1, :2000], axes=1)
    spectra = fft.rfft(passed)
    return float(np.abs(spectra).mean() + matched.std())


if __name__ == "__main__":
    print(main())
