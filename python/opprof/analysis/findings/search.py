"""What a rule is given: the profile, its sites, and a way to claim their time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from opprof.analysis.findings.sites import Site, by_line, costliest_first, sites_of
from opprof.analysis.roofline.evaluator import shortfalls
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.finding import Finding

LEAST_SHARE_OF_OP = 0.2
LEAST_SHARE_OF_PROFILE = 0.02
# The user can do less about a package's own ops, so only a large loss there is worth their attention.
LEAST_SHARE_IN_PACKAGE = 0.1
# One interrupt could account for a smaller saving.
LEAST_SAVING_NS = 200_000


@dataclass(frozen=True)
class Claim:
    """Sites with a saving that is worth a finding. The first is the one to change."""

    sites: Sequence[Site]
    saving_ns: float

    @property
    def first(self) -> Site:
        return self.sites[0]

    def total(self, figure: Callable[[Site], float | None]) -> float:
        return sum(figure(site) or 0 for site in self.sites)

    @property
    def time_ns(self) -> float:
        return self.total(lambda site: site.time_ns)

    @property
    def calls(self) -> float:
        return self.total(lambda site: site.record.calls)

    @property
    def usage(self) -> str:
        return f"{units.duration(self.time_ns)} in {units.counted(self.calls, 'call')}"

    def finding(self, kind: str, evidence: str, advice: str, *, for_caller: str = "") -> Finding:
        """`advice` is for the line's author. If that is a package, the user gets `for_caller` instead."""
        site = self.first
        if site.package is not None:
            remedy = for_caller or "Only a change there would mend it."
            advice = f"This happens inside {site.package}. {remedy}"
        saving_ns = round(self.saving_ns)
        return Finding(kind, site.name, site.source, saving_ns, evidence, advice, site.record.library_source)


class Search:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        self.sites = sites_of(contents)
        self._profile_ns = sum(r.share_ns if r.program_ns is None else r.program_ns for r in contents.records)
        self._shortfalls = shortfalls(contents) if self.sites else {}
        self._claimed: set[int] = set()

    def shortfall(self, site: Site) -> float:
        """By how many times the limits of the site's device look too low; 1 if they look right."""
        return self._shortfalls.get(site.record.device, 1)

    def claim(self, sites: Sequence[Site], saving_ns: float) -> Claim | None:
        """None if the saving is too small to mention, or if another finding has any of these sites."""
        claim = Claim(sites, saving_ns)
        share = LEAST_SHARE_IN_PACKAGE if sites and claim.first.package else LEAST_SHARE_OF_PROFILE
        is_large = saving_ns >= max(
            LEAST_SAVING_NS, share * self._profile_ns, LEAST_SHARE_OF_OP * claim.time_ns
        )
        if not is_large or not self._claimed.isdisjoint(map(id, sites)):
            return None
        self._claimed.update(map(id, sites))
        return claim

    def claim_slow_lines(
        self, sites: Iterable[Site], fixed_ns: Callable[[Site], float | None], least_ratio: float
    ) -> Iterator[Claim]:
        """`fixed_ns` is a site's time after the change. It is rough, so the gain must be `least_ratio`."""
        for line in by_line(sites):
            slow, saving_ns = [], 0.0
            for site in line:
                if (after_ns := fixed_ns(site)) is not None and site.typical_ns > least_ratio * after_ns:
                    slow.append(site)
                    saving_ns += site.typical_ns - after_ns
            if claim := self.claim(costliest_first(slow), saving_ns):
                yield claim
