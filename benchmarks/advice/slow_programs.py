"""Slow programs and their fixes, after public reports and NPBench. The rules were tuned on these."""

import ctypes

import numpy as np
import pandas as pd
import scipy.fft
import scipy.linalg
import torch
from advice.registry import slow


def uniform(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(0.5, 1.5, shape)


@slow("short_axis")
def pair_totals() -> object:
    pairs = uniform(500_000, 2)
    best = 0.0
    for _ in range(40):
        totals = pairs.sum(axis=1)  # here
        best = max(best, totals[0])
    return best


def pair_totals_fixed() -> object:
    pairs = uniform(500_000, 2)
    best = 0.0
    for _ in range(40):
        totals = pairs[:, 0] + pairs[:, 1]
        best = max(best, totals[0])
    return best


@slow("short_axis")
def brightest_channel() -> object:
    image = (uniform(600, 800, 3) * 100).astype(np.uint8)
    for _ in range(12):
        value = np.max(image, axis=-1)  # here
    return value


def brightest_channel_fixed() -> object:
    image = (uniform(600, 800, 3) * 100).astype(np.uint8)
    for _ in range(12):
        value = np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])
    return value


@slow("conversion")
def table_lookup() -> object:
    table = np.arange(1_000_000, dtype=np.uint64) * 3
    found = 0
    for key in range(500):
        found += int(np.searchsorted(table, key))  # here
    return found


def table_lookup_fixed() -> object:
    table = np.arange(1_000_000, dtype=np.uint64) * 3
    found = 0
    for key in range(500):
        found += int(np.searchsorted(table, np.uint64(key)))
    return found


@slow("conversion")
def interpolation_in_lists() -> object:
    knots = np.linspace(0, 1, 20_000).tolist()
    heights = uniform(20_000).tolist()
    total = 0.0
    for point in np.linspace(0, 1, 300):
        total += np.interp(point, knots, heights)  # here
    return total


def interpolation_in_lists_fixed() -> object:
    knots = np.array(np.linspace(0, 1, 20_000).tolist())
    heights = np.array(uniform(20_000).tolist())
    total = 0.0
    for point in np.linspace(0, 1, 300):
        total += np.interp(point, knots, heights)
    return total


@slow("conversion")
def big_endian_projection() -> object:
    frame = uniform(1000, 1000).astype(">f8")
    weights = uniform(1000)
    for _ in range(200):
        profile = frame @ weights  # here
        weights = profile / profile[0]
    return weights


def big_endian_projection_fixed() -> object:
    frame = uniform(1000, 1000).astype(">f8").astype(np.float64)
    weights = uniform(1000)
    for _ in range(200):
        profile = frame @ weights
        weights = profile / profile[0]
    return weights


@slow("conversion", "upcast")
def mixed_precision_scores() -> object:
    embeddings = uniform(8000, 256).astype(np.float32)
    queries = uniform(120, 256)
    best = []
    for query in queries:
        scores = embeddings @ query  # here
        best.append(scores.argmax())
    return best


def mixed_precision_scores_fixed() -> object:
    embeddings = uniform(8000, 256).astype(np.float32).astype(np.float64)
    queries = uniform(120, 256)
    best = []
    for query in queries:
        scores = embeddings @ query
        best.append(scores.argmax())
    return best


@slow("conversion")
def triangular_factor_in_c_order() -> object:
    factors, pivots = scipy.linalg.lu_factor(uniform(700, 700) + 700 * np.eye(700))
    factors = np.ascontiguousarray(factors)
    state = uniform(700)
    for _ in range(300):
        state = scipy.linalg.lu_solve((factors, pivots), 700 * state, check_finite=False)  # here
    return state


def triangular_factor_in_c_order_fixed() -> object:
    factors, pivots = scipy.linalg.lu_factor(uniform(700, 700) + 700 * np.eye(700))
    state = uniform(700)
    for _ in range(300):
        state = scipy.linalg.lu_solve((factors, pivots), 700 * state, check_finite=False)
    return state


@slow("conversion")
def tensor_from_arrays() -> object:
    rows = list(uniform(64, 512).astype(np.float32))
    total = 0.0
    for _ in range(80):
        batch = torch.tensor(rows)  # here
        total += batch.mean().item()
    return total


def tensor_from_arrays_fixed() -> object:
    rows = list(uniform(64, 512).astype(np.float32))
    total = 0.0
    for _ in range(80):
        batch = torch.from_numpy(np.stack(rows))
        total += batch.mean().item()
    return total


@slow("growth")
def growing_log() -> object:
    chunk = uniform(1000)
    log = np.empty(0)
    for step in range(1200):
        log = np.append(log, chunk + step)  # here
    return log


def growing_log_fixed() -> object:
    chunk = uniform(1000)
    parts = []
    for step in range(1200):
        parts.append(chunk + step)
    return np.concatenate(parts)


@slow("growth")
def growing_predictions() -> object:
    batch = torch.ones(32, 100)
    outputs = torch.empty(0, 100)
    for step in range(800):
        outputs = torch.cat((outputs, batch * step), dim=0)  # here
    return outputs


def growing_predictions_fixed() -> object:
    batch = torch.ones(32, 100)
    return torch.cat([batch * step for step in range(800)], dim=0)


@slow("slice_gradient")
def recurrence_over_slices() -> object:
    inputs = torch.ones(500, 16, 128, requires_grad=True)
    state = torch.zeros(16, 128)
    for step in range(500):
        state = 0.5 * state + inputs[step]  # here
    state.sum().backward()
    return inputs.grad


def recurrence_over_slices_fixed() -> object:
    inputs = torch.ones(500, 16, 128, requires_grad=True)
    state = torch.zeros(16, 128)
    for row in inputs.unbind():
        state = 0.5 * state + row
    state.sum().backward()
    return inputs.grad


@slow("product")
def convolution_by_windows() -> object:
    images, weights = uniform(8, 24, 24, 8), uniform(5, 5, 8, 32)
    output = np.empty((8, 20, 20, 32))
    for _ in range(10):
        for i in range(20):
            for j in range(20):
                window = images[:, i : i + 5, j : j + 5, :]
                output[:, i, j, :] = np.sum(window[..., None] * weights, axis=(1, 2, 3))  # here
    return output


def convolution_by_windows_fixed() -> object:
    images, weights = uniform(8, 24, 24, 8), uniform(5, 5, 8, 32)
    output = np.empty((8, 20, 20, 32))
    for _ in range(10):
        for i in range(20):
            for j in range(20):
                window = images[:, i : i + 5, j : j + 5, :]
                output[:, i, j, :] = np.tensordot(window, weights, 3)
    return output


@slow("product_order")
def scaled_matrix_times_vector() -> object:
    matrix, x, alpha = uniform(1200, 1200), uniform(1200), 1e-3
    for _ in range(200):
        x = alpha * matrix @ x  # here
    return x


def scaled_matrix_times_vector_fixed() -> object:
    matrix, x, alpha = uniform(1200, 1200), uniform(1200), 1e-3
    for _ in range(200):
        x = alpha * (matrix @ x)
    return x


@slow("product_order")
def chain_from_the_left() -> object:
    first, second, x = uniform(600, 600) / 600, uniform(600, 600) / 600, uniform(600)
    for _ in range(30):
        x = first @ second @ x  # here
    return x


def chain_from_the_left_fixed() -> object:
    first, second, x = uniform(600, 600) / 600, uniform(600, 600) / 600, uniform(600)
    for _ in range(30):
        x = first @ (second @ x)
    return x


@slow("inverse")
def newton_steps() -> object:
    hessian, gradient = uniform(600, 600) + 600 * np.eye(600), uniform(600)
    for _ in range(20):
        step = np.linalg.inv(hessian) @ gradient  # here
        hessian[0, 0] += step[0]
    return step


def newton_steps_fixed() -> object:
    hessian, gradient = uniform(600, 600) + 600 * np.eye(600), uniform(600)
    for _ in range(20):
        step = np.linalg.solve(hessian, gradient)
        hessian[0, 0] += step[0]
    return step


@slow("sort")
def nearest_ten() -> object:
    found = []
    for distances in uniform(30, 300_000):
        found.append(np.argsort(distances)[:10])  # here
    return found


def nearest_ten_fixed() -> object:
    found = []
    for distances in uniform(30, 300_000):
        nearest = np.argpartition(distances, 10)[:10]
        found.append(nearest[np.argsort(distances[nearest])])
    return found


@slow("dtype")
def half_precision_energy() -> object:
    h = uniform(200_000).astype(np.float16)
    for _ in range(300):
        energy = h * h  # here
    return energy


def half_precision_energy_fixed() -> object:
    h = uniform(200_000).astype(np.float32)
    for _ in range(300):
        energy = h * h
    return energy


@slow("power")
def inverse_cube() -> object:
    r = uniform(300, 300) - 2
    for _ in range(60):
        force = r**3  # here
    return force


def inverse_cube_fixed() -> object:
    r = uniform(300, 300) - 2
    for _ in range(60):
        force = r * r * r
    return force


@slow("fft_length")
def spectrum_of_a_prime_length() -> object:
    peaks = []
    for signal in uniform(25, 100_003):
        spectrum = np.fft.rfft(signal)  # here
        peaks.append(abs(spectrum[0]))
    return peaks


def spectrum_of_a_prime_length_fixed() -> object:
    peaks = []
    for signal in uniform(25, 100_003):
        spectrum = np.fft.rfft(signal, scipy.fft.next_fast_len(len(signal), real=True))
        peaks.append(abs(spectrum[0]))
    return peaks


@slow("copy_into_place")
def shortest_paths() -> object:
    paths = (uniform(500, 500) * 1000).astype(np.int64)
    for k in range(500):
        through = np.add.outer(paths[:, k], paths[k, :])
        paths[:] = np.minimum(paths, through)  # here
    return paths


def shortest_paths_fixed() -> object:
    paths = (uniform(500, 500) * 1000).astype(np.int64)
    for k in range(500):
        through = np.add.outer(paths[:, k], paths[k, :])
        np.minimum(paths, through, out=paths)
    return paths


def _smooth(field: np.ndarray) -> np.ndarray:
    along = field[:-2, 1:-1] + field[2:, 1:-1]  # here
    across = field[1:-1, :-2] + field[1:-1, 2:]  # here
    both = along + across  # here
    return 0.25 * both  # here


@slow("allocator")
def heap_that_shrinks() -> object:
    field = uniform(400, 400)
    for _ in range(200):
        field[1:-1, 1:-1] = _smooth(field)  # here
    return field


def heap_that_shrinks_fixed() -> object:
    trim_threshold, mmap_threshold = -1, -3
    ctypes.CDLL(None).mallopt(trim_threshold, 1 << 30)
    ctypes.CDLL(None).mallopt(mmap_threshold, 32 << 20)
    return heap_that_shrinks()


@slow("callback")
def price_of_each_row() -> object:
    orders = pd.DataFrame({"price": uniform(60_000), "count": np.arange(60_000) % 7})
    return orders.apply(lambda row: row["price"] * row["count"], axis=1)  # here


def price_of_each_row_fixed() -> object:
    orders = pd.DataFrame({"price": uniform(60_000), "count": np.arange(60_000) % 7})
    return orders["price"] * orders["count"]


@slow("callback")
def vectorized_ramp() -> object:
    values = uniform(2_000_000)
    ramp = np.vectorize(lambda value: value - 1 if value > 1 else 0.0)  # here
    return ramp(values)  # here


def vectorized_ramp_fixed() -> object:
    values = uniform(2_000_000)
    return np.where(values > 1, values - 1, 0.0)


@slow("blas")
def paths_of_length_two() -> object:
    adjacency = (uniform(400, 400) > 1.3).astype(np.int64)
    for _ in range(6):
        paths = adjacency @ adjacency  # here
    return paths


def paths_of_length_two_fixed() -> object:
    adjacency = (uniform(400, 400) > 1.3).astype(np.int64)
    for _ in range(6):
        paths = (adjacency.astype(np.float64) @ adjacency.astype(np.float64)).astype(np.int64)
    return paths
