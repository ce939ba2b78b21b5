"""A heat equation and pairwise energies, in loops that Numba compiles at their first call."""

import numba
import numpy as np


@numba.njit
def relax(grid: np.ndarray, out: np.ndarray) -> None:
    for i in range(1, grid.shape[0] - 1):
        for j in range(1, grid.shape[1] - 1):
            out[i, j] = 0.25 * (grid[i - 1, j] + grid[i + 1, j] + grid[i, j - 1] + grid[i, j + 1])


@numba.njit
def energy(points: np.ndarray) -> float:
    total = 0.0
    for i in range(len(points)):
        for j in range(i):
            total += 1.0 / np.hypot(points[i, 0] - points[j, 0], points[i, 1] - points[j, 1])
    return total


def main() -> object:
    rng = np.random.default_rng(0)
    grid, spare = rng.random((1000, 1000)), np.zeros((1000, 1000))
    for _ in range(1500):
        relax(grid, spare)
        grid, spare = spare, grid
    total = energy(rng.random((14_000, 2)))
    return float(grid.sum() + total)


if __name__ == "__main__":
    print(main())
