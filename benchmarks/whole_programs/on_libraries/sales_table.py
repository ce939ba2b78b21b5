"""Groups, joins and sorts a table of sales."""

import numpy as np
import pandas as pd


def main() -> object:
    rng = np.random.default_rng(0)
    rows = 2_500_000
    sales = pd.DataFrame(
        {"shop": rng.integers(0, 5000, rows), "item": rng.integers(0, 200, rows), "price": rng.random(rows)}
    )
    shops = pd.DataFrame({"shop": rng.permutation(5000), "region": rng.integers(0, 40, 5000)})
    totals = sales.groupby(["shop", "item"])["price"].agg(["sum", "mean", "std"])
    joined = sales.merge(shops, on="shop")
    ordered = joined.sort_values("price")
    typical = sales["price"].rolling(50).median()
    return float(totals["sum"].max() + ordered["price"].iloc[0] + typical.mean())


if __name__ == "__main__":
    print(main())
