"""The code that the benchmarks time. Nothing here imports opprof."""

import importlib
import time
from collections.abc import Callable
from functools import partial

import numpy as np

PROGRAMS = ("stencil", "black_scholes", "kmeans", "nbody", "mlp", "fft_filter")


def add_loop(calls: int) -> None:
    x = np.arange(8.0)
    y = np.arange(8.0)
    for _ in range(calls):
        x + y


def mixed_loop(iterations: int) -> None:
    """Make one tiny call through each kind of pointer that the profiler swaps."""
    x = np.arange(8.0)
    rng = np.random.default_rng(0)
    for _ in range(iterations):
        x + x
        np.add.reduce(x)
        x.copy()
        np.zeros(8)
        np.dot(x, x)
        x[1:3]
        x[0] = 1.0
        rng.random(8)


def program(name: str) -> Callable[[], object]:
    main: Callable[[], object] = importlib.import_module(name).main
    return main


def by_name(name: str) -> Callable[[], object]:
    # Long enough for a sampling profiler to take dozens of samples.
    return partial(add_loop, 1_000_000) if name == "add_loop" else program(name)


def time_ns(work: Callable[[], object]) -> int:
    start_ns = time.perf_counter_ns()
    work()
    return time.perf_counter_ns() - start_ns
