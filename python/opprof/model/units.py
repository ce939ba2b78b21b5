"""Figures as text: scaled to three digits for people, plain for programs."""

from collections.abc import Sequence

UNKNOWN = "-"

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def plain(value: float | None) -> str:
    """Every digit, with no exponent or separator. Unknown is the empty string."""
    if value is None:
        return ""
    text = repr(value)
    if "e" in text:
        return str(int(value)) if value >= 1 else f"{value:.30f}".rstrip("0").removesuffix(".")
    return text.removesuffix(".0")


def duration(time_ns: float | None) -> str:
    if time_ns is not None and time_ns < 100 and time_ns == int(time_ns):
        return f"{int(time_ns)} ns"
    return _scaled(time_ns, ("n", "µ", "m", ""), "s")


def size(size_bytes: float | None) -> str:
    if size_bytes is not None and size_bytes < 999.5:
        return f"{size_bytes:.0f} B"
    return _scaled(size_bytes, _PREFIXES, "B")


def binary_size(size_bytes: float) -> str:
    """For caches and sweeps, whose sizes go by powers of two."""
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if size_bytes < 1024 or unit == "PiB":
            break
        size_bytes /= 1024
    return f"{size_bytes:.4g} {unit}"


def byte_rate(bytes_per_second: float | None) -> str:
    return _scaled(bytes_per_second, _PREFIXES, "B/s")


def operations(flops: float | None) -> str:
    return _scaled(flops, _PREFIXES, "op")


def op_rate(flops_per_second: float | None) -> str:
    return _scaled(flops_per_second, _PREFIXES, "op/s")


def count(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value == int(value):
        return f"{int(value):,}"
    return f"{value:,.2f}" if value >= 1 else f"{value:.2g}"


def counted(value: float, noun: str) -> str:
    return f"{count(value)} {noun}{'' if value == 1 else 's'}"


def listed(names: Sequence[str], most: int | None = None) -> str:
    """As "a, b and c". With `most`, as "a, b, c" or "a, b and 3 more"."""
    if most is None:
        return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def percent(share: float | None) -> str:
    """Without the sign. What is small is not shown as nothing."""
    if share is None:
        return UNKNOWN
    if 0 < share < 0.0005:
        return "<0.1"
    return f"{share * 100:.{0 if share >= 0.9995 else 1}f}"


def _scaled(value: float | None, prefixes: tuple[str, ...], unit: str) -> str:
    if value is None:
        return UNKNOWN
    # The bounds are where rounding would bring in a fourth digit.
    for prefix in prefixes:
        if value < 999.5:
            if value >= 99.95:
                return f"{value:.0f} {prefix}{unit}"
            if value >= 9.995:
                return f"{value:.1f} {prefix}{unit}"
            return f"{value:.2f} {prefix}{unit}" if value >= 0.9995 else f"{value:.3g} {prefix}{unit}"
        value /= 1000
    value *= 1000
    return f"{value:{',.0f' if value < 1e6 else '.3g'}} {prefixes[-1]}{unit}"
