"""Programs with nothing worth changing, many of them near misses. The rules were tuned on these."""

import numpy as np
import pandas as pd
import scipy.fft
import scipy.linalg
import scipy.sparse
import torch
from advice.registry import sound
from advice.slow_programs import uniform


@sound
def zipf_draws() -> object:
    rng = np.random.default_rng(0)
    return [rng.zipf(1.2, 120) for _ in range(20_000)]


@sound
def row_totals() -> object:
    table = uniform(1000, 1000)
    return [table.sum(axis=1) for _ in range(400)]


@sound
def batched_lookup() -> object:
    table, keys = np.sort(uniform(1_000_000)), uniform(100_000)
    return [np.searchsorted(table, keys) for _ in range(10)]


@sound
def power_iteration() -> object:
    matrix, x = uniform(1200, 1200), uniform(1200)
    for _ in range(500):
        x = matrix @ x
        x /= x[0]
    return x


@sound
def square_products() -> object:
    first, second, third = uniform(3, 120, 120)
    return [(first @ second @ third)[0, 0] for _ in range(1500)]


@sound
def covariance_of_estimates() -> object:
    information = uniform(500, 500) + 500 * np.eye(500)
    return [np.linalg.inv(information + shift) for shift in range(15)]


@sound
def full_ranking() -> object:
    return [np.argsort(scores) for scores in uniform(20, 300_000)]


@sound
def spectra_of_a_fast_length() -> object:
    return [abs(scipy.fft.rfft(signal)[1]) for signal in uniform(2000, 1 << 13)]


@sound
def collected_once() -> object:
    chunk = uniform(20_000)
    return np.concatenate([np.sin(chunk * step) for step in range(600)])


@sound
def sliding_window_of_samples() -> object:
    window, matrix = uniform(400), uniform(400, 400) / 400
    for _ in range(5000):
        window = np.concatenate((window[8:], (matrix @ window)[:8]))
    return window


@sound
def in_place_update() -> object:
    weights, gradient, step = uniform(3, 200_000)
    for _ in range(1500):
        np.multiply(gradient, 1e-6, out=step)
        weights -= step
    return weights


@sound
def sparse_iteration() -> object:
    matrix = scipy.sparse.diags([0.25, 0.5, 0.25], [-1, 0, 1], (10_000, 10_000), format="csr")
    x = uniform(10_000)
    for _ in range(6000):
        x = matrix @ x
    return x


@sound
def grouped_means() -> object:
    frame = pd.DataFrame({"key": np.arange(1_000_000) % 1000, "value": uniform(1_000_000)})
    return [frame.groupby("key")["value"].mean() for _ in range(15)]


@sound
def perceptron_inference() -> object:
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(512, 1024), torch.nn.ReLU(), torch.nn.Linear(1024, 512))
    batch = torch.ones(128, 512)
    with torch.inference_mode():
        return [model(batch)[0, 0] for _ in range(60)]
