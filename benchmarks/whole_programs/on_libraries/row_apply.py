"""Calls Python for each row and each group of a table. It is the worst case for hooks on small calls."""

import numpy as np
import pandas as pd


def margin(row: pd.Series) -> float:
    return float(row["price"] - row["cost"]) * row["units"]


def main() -> object:
    rng = np.random.default_rng(0)
    rows = 150_000
    sales = pd.DataFrame({name: rng.random(rows) for name in ("price", "cost", "units")})
    margins = sales.apply(margin, axis=1)
    scaled = margins.groupby(rng.integers(0, 3000, rows)).transform(lambda part: part / part.std())
    return float(scaled.sum())


if __name__ == "__main__":
    print(main())
