"""What the columns of rocprof's and nsys's tables are called, version by version, and what a row counts."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from opprof.model.imported import API, COPY, KERNEL, RANGE
from opprof.readers.io.row import Row
from opprof.readers.io.table import Table

# All are keys, as `cells.key_of` makes them. Where a table has several, the first is meant.
NAME = ("function", "kernelname", "name", "operation", "range", "direction")
CALLS = ("calls", "instances", "numcalls", "count", "operations")
DEVICE = ("gpuid", "agentid", "device", "devid", "deviceid")
STREAM = ("streamid", "strm", "queueid")
DOMAIN = ("domain", "category", "kind")
# These are followed by a unit.
TOTAL = ("totalduration", "totaltime", "duration")
MINIMUM, MAXIMUM, DEVIATION = ("min", "minimum"), ("max", "maximum"), ("stddev",)
START = ("starttimestamp", "begin", "kernelstart", "start")
END = ("endtimestamp", "stoptimestamp", "end")
DURATION = ("kerneldur", "duration")

_UNITS_NS = {
    **dict.fromkeys(("ns", "nsec", "nanoseconds"), 1),
    **dict.fromkeys(("us", "usec", "microseconds"), 10**3),
    **dict.fromkeys(("ms", "msec", "milliseconds"), 10**6),
    **dict.fromkeys(("s", "sec", "seconds"), 10**9),
}
_TIME_KEYS = {
    stem + unit for stem in (*TOTAL, *START, *END, *DURATION, *MINIMUM) for unit in ("", *_UNITS_NS)
}
_KNOWN_KEYS = {*NAME, *CALLS, *DEVICE, *_TIME_KEYS, "time%", "percentage", "queueid", "averagens"}
_UNIT_IN_TITLE = re.compile(r"\((\w+seconds)\)\s*$")

_COPY_NAME = re.compile(
    r"\[CUDA .{0,20}mem(cpy|set)|MEMORY_COPY_|Copy(Host|Device)To|async-copy$|FillBuffer$"
)
_API_NAME = re.compile(
    r"(?:__)?(?:(?:hip|cuda|cu|nccl|roctx|rocDec|rocJpeg)[A-Z]|hsa_|MPI_)(?!\w*Kernel_)\w*"
)
_DOMAINS = (("MARKER", RANGE), ("ROCTX", RANGE), ("API", API), ("COPY", COPY), ("MEMORY_OPER", COPY))


class TimeColumn(NamedTuple):
    column: int
    unit_ns: int

    def read_ns(self, row: Row, *, exact: bool = False) -> int:
        return round(row.number(self.column, is_whole=self.unit_ns == 1, exact=exact) * self.unit_ns)


def is_header(keys: Sequence[str]) -> bool:
    """Also for tables that we cannot use, so that their rows are not taken for those of the one above."""
    known = _KNOWN_KEYS.intersection(keys)
    return len(known) >= 3 or (len(known) == 2 and not known.isdisjoint(NAME))


def time_column(table: Table, stems: Sequence[str], default_unit_ns: int | None = None) -> TimeColumn | None:
    for stem in stems:
        for column, key in enumerate(table.keys):
            if key.startswith(stem) and (unit := key[len(stem) :]) in _UNITS_NS:
                return TimeColumn(column, _UNITS_NS[unit])
            if key == stem and (unit_ns := _unstated_unit_ns(table, key) or default_unit_ns):
                return TimeColumn(column, unit_ns)
    return None


def _unstated_unit_ns(table: Table, key: str) -> int | None:
    if key.endswith("timestamp"):
        return 1
    # nsys gave the unit in the title until 2020.
    in_title = _UNIT_IN_TITLE.search(table.title[-40:])
    return _UNITS_NS.get(in_title[1]) if in_title else None


def tool_of(table: Table) -> str:
    is_nsys = {"time%", "instances", "numcalls", "corrid", "gridxyz", "lvl"}.intersection(table.keys)
    return "nsys" if is_nsys else "rocprof"


def kind_by_columns(table: Table) -> str | None:
    keys = set(table.keys)
    if keys & {"range", "rangeid", "lvl"}:
        return RANGE
    if keys & {"numcalls", "result", "function"} or keys >= {"calls", "time%"}:
        return API
    return KERNEL if keys & {"instances", "kernelname", "grdx"} else None


def kind_by_names(names: Sequence[str]) -> str:
    """rocprof heads its statistics of API calls as it does those of kernels."""
    return API if 2 * sum(bool(_API_NAME.fullmatch(name[:200])) for name in names) > len(names) else KERNEL


def kind_of_row(name: str, domain: str, table_kind: str) -> str:
    if table_kind == KERNEL and _COPY_NAME.match(name):
        return COPY
    domain = domain.upper()
    default = API if domain in ("MEMORY_ALLOCATION", "SCRATCH_MEMORY") else table_kind
    return (
        KERNEL if "KERNEL" in domain else next((kind for word, kind in _DOMAINS if word in domain), default)
    )


def name_columns(table: Table) -> list[int]:
    return [table.keys.index(key) for key in NAME if key in table.keys]
