"""Sparse histograms of run times: 1 ns buckets below 8 ns, then eight equal buckets per power of two."""

from collections.abc import Iterable

# (the bucket's lower edge in ns, the runs in it)
Histogram = tuple[tuple[int, int], ...]


def bucket_width_ns(lower_ns: int) -> int:
    return 1 << max(0, lower_ns.bit_length() - 4)


def merge(histograms: Iterable[Histogram]) -> Histogram:
    counts: dict[int, int] = {}
    for histogram in histograms:
        for lower_ns, count in histogram:
            counts[lower_ns] = counts.get(lower_ns, 0) + count
    return tuple(sorted(bucket for bucket in counts.items() if bucket[1]))


def quantile_ns(histogram: Histogram, fraction: float) -> float | None:
    """The time below which `fraction` of the runs lie, in a histogram that came from `merge`."""
    runs = sum(count for _, count in histogram)
    rank = min(fraction * runs, runs)
    for lower_ns, count in histogram:
        if rank <= count:
            return lower_ns + bucket_width_ns(lower_ns) * rank / count
        rank -= count
    return None
