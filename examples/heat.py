"""Cool a hot square on a plate, with implicit time steps."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve


def main(side: int = 120, steps: int = 60) -> np.ndarray:
    second_difference = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    laplacian = sparse.kronsum(second_difference, second_difference)
    system = (sparse.identity(side * side) + 0.5 * laplacian).tocsc()

    plate = np.zeros((side, side))
    plate[side // 3 : side // 2, side // 3 : side // 2] = 100.0
    temperature = plate.ravel()
    for _ in range(steps):
        temperature = spsolve(system, temperature)
    return temperature


if __name__ == "__main__":
    print(f"hottest point: {main().max():.6f}")
