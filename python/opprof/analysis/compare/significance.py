"""How far the ratio of two sets of times can be trusted, judged by the spread between runs."""

import functools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

# Rows that are all slowed at once by the machine tell less about each other's noise than their number says.
_MOST_BORROWED_FREEDOM = 24
# A row whose variance is this many times the usual one is of another kind, and keeps its own.
_UNUSUAL_VARIANCE = 3
_MOST_FREEDOM = 200
# At each end.
_TRIMMED_SHARE = 0.2
_LEAST_TRIMMED_PAIRS = 8


class LogRatio(NamedTuple):
    """ln(new / old). Its squared standard error is `variance * weight`."""

    value: float
    variance: float  # Of one run.
    weight: float
    freedom: float

    def margin(self, tail: float) -> float:
        """The distance that noise exceeds, in one direction, with the chance `tail`."""
        return t_quantile(tail, min(int(self.freedom), _MOST_FREEDOM)) * math.sqrt(
            self.variance * self.weight
        )


def log_ratio(old: Sequence[float], new: Sequence[float]) -> LogRatio | None:
    """Welch's estimate. A side with one run is taken to be as noisy as the other. None if neither has two."""
    if not old or not new or len(old) + len(new) < 3 or min(*old, *new) <= 0:
        return None
    sides = [list(map(math.log, times)) for times in (old, new)]
    value = statistics.fmean(sides[1]) - statistics.fmean(sides[0])
    weight = 1 / len(old) + 1 / len(new)
    if min(len(old), len(new)) == 1:
        larger = max(sides, key=len)
        return LogRatio(value, _variance(larger), weight, len(larger) - 1)
    errors = [_variance(side) / len(side) for side in sides]
    spread = sum(error**2 / (len(side) - 1) for error, side in zip(errors, sides, strict=True))
    # With as many runs on each side, unequal noise hardly disturbs Student's test, which is the keener.
    is_even = len(old) == len(new) or not spread
    freedom = len(old) + len(new) - 2 if is_even else sum(errors) ** 2 / spread
    return LogRatio(value, sum(errors) / weight, weight, max(1, freedom))


def paired_log_ratio(old: Sequence[float], new: Sequence[float]) -> LogRatio | None:
    """For runs made in pairs, which share the machine's drift. None with fewer than two pairs.

    This is Yuen's trimmed mean, so that a few runs that something disturbed count for little.
    """
    if len(old) != len(new) or len(old) < 2 or min(*old, *new) <= 0:
        return None
    logs = sorted(math.log(after / before) for before, after in zip(old, new, strict=True))
    cut = int(_TRIMMED_SHARE * len(logs)) if len(logs) >= _LEAST_TRIMMED_PAIRS else 0
    kept = logs[cut : len(logs) - cut]
    clipped = [kept[0]] * cut + kept + [kept[-1]] * cut
    weight = (len(logs) - 1) / (len(kept) * (len(kept) - 1))
    return LogRatio(statistics.fmean(kept), _variance(clipped), weight, len(kept) - 1)


def moderated(ratios: Sequence[LogRatio | None]) -> list[LogRatio | None]:
    """Draws each variance towards the usual one, as far as the rows are alike in noise.

    Five runs give a poor variance. This is the empirical Bayes estimate of Smyth (2004).
    """
    known = [ratio for ratio in ratios if ratio is not None and ratio.variance > 1e-18]
    if len(known) < 2:
        return list(ratios)
    logs = [math.log(ratio.variance) - _log_bias(ratio.freedom) for ratio in known]
    unexplained = _variance(logs) - statistics.fmean(_trigamma(ratio.freedom / 2) for ratio in known)
    prior_freedom = 1 + 2 / unexplained if unexplained > 0 else math.inf
    prior_freedom = min(prior_freedom, _MOST_BORROWED_FREEDOM, (len(known) - 1) * known[0].freedom)
    usual = math.exp(statistics.fmean(logs))

    def drawn(ratio: LogRatio) -> LogRatio:
        if not 1e-18 < ratio.variance <= _UNUSUAL_VARIANCE * usual:
            return ratio
        freedom = ratio.freedom + prior_freedom
        variance = (ratio.freedom * ratio.variance + prior_freedom * usual) / freedom
        return ratio._replace(variance=variance, freedom=freedom)

    return [ratio and drawn(ratio) for ratio in ratios]


@functools.lru_cache(maxsize=4096)
def t_quantile(tail: float, freedom: int) -> float:
    """The value that Student's t exceeds with the chance `tail`, which is below a half."""
    low, high = 0.0, math.pi / 2
    for _ in range(44):
        angle = (low + high) / 2
        low, high = (angle, high) if _t_within(angle, freedom) < 1 - 2 * tail else (low, angle)
    return math.sqrt(freedom) * math.tan(low)


def _t_within(angle: float, freedom: int) -> float:
    """The chance that |t| is below √freedom · tan(angle). For whole degrees of freedom the series ends."""
    is_odd = freedom % 2
    cosine = math.cos(angle)
    term, total = cosine if is_odd else 1.0, 0.0
    for power in range(is_odd, freedom - 1, 2):
        total += term
        term *= cosine * cosine * (power + 1) / (power + 2)
    return (angle + math.sin(angle) * total) * 2 / math.pi if is_odd else math.sin(angle) * total


def _variance(values: Sequence[float]) -> float:
    mean = statistics.fmean(values)
    return sum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _log_bias(freedom: float) -> float:
    """How far the logarithm of a sample's variance lies, on average, from that of the true one."""
    return -1 / freedom - 1 / (3 * freedom**2)


def _trigamma(x: float) -> float:
    return 1 / x + 1 / (2 * x**2) + 1 / (6 * x**3)
