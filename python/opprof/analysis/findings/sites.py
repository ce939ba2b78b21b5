"""What the rules work on: a line's calls of one op. And what they give: a lead."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opprof.analysis.categories.assignment import category_of
from opprof.analysis.table.caveats import steady_ns
from opprof.analysis.traits import library_of, traffic_bytes
from opprof.model import histogram
from opprof.model.contents import Contents
from opprof.model.limits import DeviceLimits
from opprof.model.record import Record

# With nothing to compare it with, a lone call is taken to have spent this on first-use work.
LONE_CALL_SETUP_NS = 200_000


class Site(NamedTuple):
    """A record whose time can be trusted, and that has a line to change."""

    record: Record
    library: str
    source: str
    time_ns: float
    limits: DeviceLimits | None

    def counter(self, name: str) -> float:
        return float(self.record.counters.get(name, 0))

    def part(self, counter: str) -> float:
        """The share of the calls that a counter counts."""
        return min(1, self.counter(counter) / self.record.calls)

    @property
    def traffic_bytes(self) -> float:
        return traffic_bytes(self.record)

    @property
    def page_faults(self) -> float:
        """They are counted for some of the calls only: a line's first is not yet known to be long."""
        return (
            self.counter("page_faults")
            * self.record.calls
            / (self.counter("page_fault_calls") or self.record.calls)
        )

    @property
    def typical_ns(self) -> float:
        """The time without the odd call that a neighbour on the machine held up."""
        record = self.record
        if record.calls < 2:
            return max(0, self.time_ns - LONE_CALL_SETUP_NS)
        if record.warm_calls or not record.histogram:
            return self.time_ns
        median_ns = histogram.quantile_ns(record.histogram, 0.5)
        return self.time_ns if median_ns is None else min(self.time_ns, 1.5 * median_ns * record.calls)


@dataclass(frozen=True)
class Lead:
    """A finding before it is put into words. The first site is the one to change."""

    kind: str
    sites: tuple[Site, ...]
    saving_ns: float
    facts: dict[str, float] = field(default_factory=dict)

    @property
    def time_ns(self) -> float:
        return sum(site.time_ns for site in self.sites)


def sites_of(contents: Contents) -> list[Site]:
    sites = []
    for record in contents.records:
        if (library := library_of(record)) is None or (source := record.source) is None:
            continue
        if record.category is None:
            record = record._replace(category=category_of(record))
        if (time_ns := steady_ns(record)) is not None:
            limits = None if contents.limits is None else contents.limits.of(record.device)
            sites.append(Site(record, library, source, time_ns, limits))
    return sites


def by_line(sites: Iterable[Site]) -> Iterable[list[Site]]:
    lines: dict[str, list[Site]] = {}
    for site in sites:
        lines.setdefault(site.source, []).append(site)
    return lines.values()


def costliest_first(sites: Sequence[Site]) -> tuple[Site, ...]:
    return tuple(sorted(sites, key=lambda site: -site.time_ns))
