"""Heat spreading through a square plate: an explicit five-point stencil."""

import numpy as np
from numpy.typing import NDArray

Grid = NDArray[np.float64]

# The scheme is stable up to 0.25.
DIFFUSION_NUMBER = 0.2


def step(grid: Grid) -> None:
    centre = grid[1:-1, 1:-1]
    neighbours = grid[:-2, 1:-1] + grid[2:, 1:-1] + grid[1:-1, :-2] + grid[1:-1, 2:]
    grid[1:-1, 1:-1] = centre + DIFFUSION_NUMBER * (neighbours - 4.0 * centre)


def main(size: int = 512, steps: int = 100, seed: int = 0) -> Grid:
    """Return the temperatures of a plate at about 20 °C after one edge has been held at 100 °C."""
    rng = np.random.default_rng(seed)
    grid = rng.normal(20.0, 1.0, (size, size))
    grid[0, :] = 100.0
    for _ in range(steps):
        step(grid)
    return grid


if __name__ == "__main__":
    print(f"mean temperature: {main().mean():.3f} °C")
