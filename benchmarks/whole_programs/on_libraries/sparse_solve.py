"""Poisson's equation on a grid, by conjugate gradients and by a direct solver."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg, spsolve


def main() -> object:
    side = 380
    second_difference = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], shape=(side, side))
    laplacian = sparse.kronsum(second_difference, second_difference, format="csr")
    load = np.random.default_rng(0).random(side * side)
    iterated, _ = cg(laplacian, load, rtol=1e-8)
    direct = spsolve(laplacian.tocsc(), load)
    return float(np.abs(iterated - direct).max())


if __name__ == "__main__":
    print(main())
