"""A site is one line's calls of one op, in a library that the rules have advice for."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from opprof.analysis.categories.assignment import category_of
from opprof.analysis.findings.code.calls import common_name
from opprof.analysis.findings.operands import OTHER_FORMS, OTHER_LENGTHS, Operands, described_by
from opprof.analysis.table.caveats import steady_ns
from opprof.analysis.traits import ARRAY_LIBRARIES, is_unmodelled, package_of, traffic_bytes
from opprof.model import histogram
from opprof.model.contents import Contents
from opprof.model.limits import DeviceLimits
from opprof.model.record import HOST_DEVICE, Record

# A single call has no later ones to compare with, so this much of it is put down to first use.
LONE_CALL_SETUP_NS = 200_000

SCIPY = "scipy"
_UNKNOWN = Operands((), {}, "_")


class Site(NamedTuple):
    """A record whose time can be trusted, and that has a line to change."""

    record: Record
    library: str
    source: str
    time_ns: float
    limits: DeviceLimits | None

    @property
    def name(self) -> str:
        return self.record.name

    @property
    def op(self) -> str:
        """Its name in any library: `multiply` for `aten::mul_`."""
        return common_name(self.record.name)

    @property
    def is_on_host(self) -> bool:
        return self.record.device == HOST_DEVICE

    @property
    def all_operands(self) -> list[Operands]:
        return described_by(self.record.counters)

    @property
    def operands(self) -> Operands:
        """The commonest set; an empty one if none is known."""
        return next(iter(self.all_operands), _UNKNOWN)

    def always(self, holds: Callable[[Operands], object]) -> bool:
        """False if no operands are known, or if some were left out."""
        known = self.all_operands
        is_complete = not self.counter(OTHER_LENGTHS) and not self.counter(OTHER_FORMS)
        return bool(known) and is_complete and all(map(holds, known))

    @property
    def package(self) -> str | None:
        """The installed package, if any, that made the calls for the user's line."""
        source = self.record.library_source
        return None if source is None else package_of(source)

    def counter(self, name: str) -> float:
        return float(self.record.counters.get(name, 0))

    def part(self, counter: str) -> float:
        """The share of the calls that a counter counts."""
        return min(1, self.counter(counter) / self.record.calls)

    @property
    def traffic_bytes(self) -> float:
        return traffic_bytes(self.record)

    @property
    def call_bytes(self) -> float:
        return self.traffic_bytes / self.record.calls

    @property
    def is_transfer(self) -> bool:
        """Whether it copies between host and device, or waits for the device."""
        moved_bytes = self.counter("to_host_bytes") + self.counter("to_device_bytes")
        return bool(moved_bytes) or self.record.category == "barrier"

    @property
    def page_faults(self) -> float:
        return page_faults_of(self.record)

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


def page_faults_of(record: Record) -> float:
    """Scaled up to all calls: faults are counted only once a line is known to be slow."""
    counted_calls = record.counters.get("page_fault_calls") or record.calls
    return float(record.counters.get("page_faults", 0) * record.calls / counted_calls)


def sites_of(contents: Contents) -> list[Site]:
    sites = []
    for record in contents.records:
        library, source = record.library, record.source
        if (
            library is None
            or library not in (*ARRAY_LIBRARIES, SCIPY)
            or source is None
            or is_unmodelled(record)
        ):
            continue
        if record.category is None:
            record = record._replace(category=category_of(record))
        if (time_ns := steady_ns(record)) is not None:
            limits = None if contents.limits is None else contents.limits.of(record.device)
            sites.append(Site(record, library, source, time_ns, limits))
    return sites


def grouped(sites: Iterable[Site], key: Callable[[Site], Hashable]) -> Iterable[list[Site]]:
    groups: dict[Hashable, list[Site]] = {}
    for site in sites:
        groups.setdefault(key(site), []).append(site)
    return groups.values()


def line_of(site: Site) -> Hashable:
    """All that a package does for one line of the user's is mended by the same change there."""
    return site.source, site.package


def by_line(sites: Iterable[Site]) -> Iterable[list[Site]]:
    return grouped(sites, line_of)


def costliest_first(sites: Sequence[Site]) -> list[Site]:
    """The costliest line's, and then the next line's."""
    lines = sorted(by_line(sites), key=lambda line: -sum(site.time_ns for site in line))
    return [site for line in lines for site in sorted(line, key=lambda site: -site.time_ns)]
