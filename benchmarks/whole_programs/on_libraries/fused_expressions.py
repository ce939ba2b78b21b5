"""Evaluates elementwise formulas with numexpr."""

import numexpr
import numpy as np


def main() -> object:
    numexpr.set_num_threads(1)
    rng = np.random.default_rng(0)
    arrays = {name: rng.random(3_000_000) for name in "abc"}
    waves = [numexpr.evaluate("sin(a) * cos(b) + exp(-c)", arrays)[0] for _ in range(15)]
    sums = [numexpr.evaluate("sum(2 * a + b * c ** 2)", arrays) for _ in range(50)]
    return float(np.sum(waves) + np.sum(sums))


if __name__ == "__main__":
    print(main())
