"""black_scholes.py with its findings followed. docs/guides/scipy.md describes the changes."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RISK_FREE_RATE = 0.03
BLOCK = 16_384  # 128 KiB of each array


def normal_cdf(x: Array) -> Array:
    k = 1.0 / (1.0 + 0.2316419 * np.abs(x))
    series = k * (0.319381530 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail: Array = np.exp(-0.5 * x * x) / np.sqrt(2.0 * np.pi) * series
    return np.where(x > 0.0, 1.0 - tail, tail)


def price(spot: Array, strike: Array, years: Array, volatility: Array) -> tuple[Array, Array]:
    deviation = volatility * np.sqrt(years)
    d1 = (np.log(spot / strike) + (RISK_FREE_RATE + 0.5 * volatility**2) * years) / deviation
    discounted_strike = strike * np.exp(-RISK_FREE_RATE * years)
    call = spot * normal_cdf(d1) - discounted_strike * normal_cdf(d1 - deviation)
    return call, call - spot + discounted_strike


def main(options: int = 500_000, scenarios: int = 5, seed: int = 0) -> tuple[Array, Array]:
    rng = np.random.default_rng(seed)
    spot = rng.uniform(50.0, 150.0, options)
    strike = spot * rng.uniform(0.7, 1.3, options)
    years = rng.uniform(0.1, 3.0, options)
    volatility = rng.uniform(0.1, 0.6, options)

    calls = np.empty((scenarios, options))
    puts = np.empty((scenarios, options))
    for row, shock in enumerate(np.linspace(0.8, 1.2, scenarios)):
        for start in range(0, options, BLOCK):
            part = slice(start, start + BLOCK)
            prices = price(spot[part] * shock, strike[part], years[part], volatility[part])
            calls[row, part], puts[row, part] = prices
    return calls, puts


if __name__ == "__main__":
    calls, puts = main()
    print(f"mean price over all scenarios: call {calls.mean():.4f}, put {puts.mean():.4f}")
