"""The time that intervals cover, and the gaps between them. The intervals are sorted by their starts."""

import numpy as np

from opprof.readers.gpu.durations import Int64s


def gaps_ns(starts_ns: Int64s, ends_ns: Int64s) -> Int64s:
    """For each interval, how long nothing had been running when it began. The first has 0."""
    gaps = np.zeros_like(starts_ns)
    np.maximum.accumulate(ends_ns[:-1], out=gaps[1:])
    np.subtract(starts_ns[1:], gaps[1:], out=gaps[1:])
    return np.maximum(gaps, 0, out=gaps)


def span_ns(starts_ns: Int64s, ends_ns: Int64s) -> int:
    return int(ends_ns.max()) - int(starts_ns[0]) if len(starts_ns) else 0


def covered_ns(starts_ns: Int64s, ends_ns: Int64s) -> int:
    return span_ns(starts_ns, ends_ns) - int(gaps_ns(starts_ns, ends_ns).sum())


def uncovered_ns(starts_ns: Int64s, ends_ns: Int64s, froms_ns: Int64s, tos_ns: Int64s) -> Int64s:
    """How much of each time from `froms_ns` to `tos_ns` lies in none of the intervals."""
    if not len(starts_ns):
        return tos_ns - froms_ns
    reaches_ns = np.maximum.accumulate(ends_ns)
    gaps_before_ns = np.cumsum(gaps_ns(starts_ns, ends_ns))

    def idle_until_ns(times_ns: Int64s) -> Int64s:
        last = (np.searchsorted(starts_ns, times_ns, "right") - 1).clip(0)
        before_first_ns = np.minimum(times_ns - starts_ns[0], 0)
        idle_ns: Int64s = gaps_before_ns[last] + (times_ns - reaches_ns[last]).clip(0) + before_first_ns
        return idle_ns

    return idle_until_ns(tos_ns) - idle_until_ns(froms_ns)
