"""Take the hiss out of a multichannel recording: a low-pass FIR filter, applied by FFT overlap-add."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

SAMPLE_RATE_HZ = 48_000
CUTOFF_HZ = 2_000


def low_pass_kernel(taps: int) -> Array:
    offsets = np.arange(taps) - (taps - 1) / 2
    kernel: Array = np.sinc(2.0 * CUTOFF_HZ / SAMPLE_RATE_HZ * offsets) * np.hamming(taps)
    kernel /= kernel.sum()
    return kernel


def overlap_add(signal: Array, kernel: Array, fft_size: int) -> Array:
    channels, samples = signal.shape
    hop = fft_size - len(kernel) + 1
    response = np.fft.rfft(kernel, fft_size)
    output = np.zeros((channels, samples + fft_size))
    for start in range(0, samples, hop):
        spectrum = np.fft.rfft(signal[:, start : start + hop], fft_size)
        output[:, start : start + fft_size] += np.fft.irfft(spectrum * response, fft_size)
    delay = (len(kernel) - 1) // 2
    return output[:, delay : delay + samples]


def main(
    channels: int = 8, samples: int = 960_000, taps: int = 513, fft_size: int = 4096, seed: int = 0
) -> tuple[Array, Array]:
    """Return the filtered recording, and the RMS error of each channel against its clean tone."""
    rng = np.random.default_rng(seed)
    times_s = np.arange(samples) / SAMPLE_RATE_HZ
    pitches_hz = rng.uniform(100.0, 1_000.0, (channels, 1))
    tones = np.sin(2.0 * np.pi * pitches_hz * times_s)
    recording = tones + rng.normal(0.0, 0.5, tones.shape)

    filtered = overlap_add(recording, low_pass_kernel(taps), fft_size)
    return filtered, np.sqrt(np.mean((filtered - tones) ** 2, axis=1))


if __name__ == "__main__":
    _, errors = main()
    print(f"RMS noise left after filtering: {errors.mean():.4f}")
