"""Figures as text: scaled to three digits for people, plain for programs."""

UNKNOWN = "-"

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


def plain(value: float | None) -> str:
    """Every digit, with no exponent or separator. Unknown is the empty string."""
    if value is None:
        return ""
    if value == (whole := int(value)):
        return str(whole)
    return repr(value) if value >= 1e-4 else f"{value:.30f}".rstrip("0").removesuffix(".")


def duration(time_ns: float | None) -> str:
    if time_ns is not None and time_ns < 100 and time_ns == int(time_ns):
        return f"{int(time_ns)} ns"
    return _scaled(time_ns, ("n", "µ", "m", ""), "s")


def size(size_bytes: float | None) -> str:
    if size_bytes is not None and size_bytes < 999.5:
        return f"{size_bytes:.0f} B"
    return _scaled(size_bytes, _PREFIXES, "B")


def byte_rate(bytes_per_second: float | None) -> str:
    return _scaled(bytes_per_second, _PREFIXES, "B/s")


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
    step = 0
    # The bounds are where rounding would bring in a fourth digit.
    while value >= 999.5 and step < len(prefixes) - 1:
        value /= 1000
        step += 1
    if value < 1 or value >= 1e6:
        digits = f"{value:.3g}"
    elif value < 99.95:
        digits = f"{value:.2f}" if value < 9.995 else f"{value:.1f}"
    else:
        digits = f"{value:,.0f}"
    return f"{digits} {prefixes[step]}{unit}"
