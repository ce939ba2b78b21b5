"""What a rule is given: the profile, its sites and statements, and a way to claim their time."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from opprof.analysis.findings.sites import SCIPY, Site, costliest_first, grouped, line_of, sites_of
from opprof.analysis.findings.statements import WORKING, Activity, Statement, Statements, paid_ns
from opprof.analysis.launches import is_mostly_launch
from opprof.analysis.roofline.evaluator import shortfalls
from opprof.analysis.tried import is_ruled_out
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.finding import Finding
from opprof.model.rewrite import Experiment, Rewrite

LEAST_SHARE_OF_OP = 0.2
LEAST_SHARE_OF_PROFILE = 0.02
# The user can do less about a package's own ops, so only a large loss there is worth their attention.
LEAST_SHARE_IN_PACKAGE = 0.1
# One interrupt could account for a smaller saving.
LEAST_SAVING_NS = 200_000


@dataclass(frozen=True)
class Claim:
    """Sites with a saving that is worth a finding. The first is the one to change.

    A package's op `is_direct` if the user's statement names it, as in `scipy.linalg.inv(a)`.
    """

    sites: Sequence[Site]
    saving_ns: float
    is_direct: bool = False

    @property
    def first(self) -> Site:
        return self.sites[0]

    @property
    def on_line(self) -> "Claim":
        """The part on the line that the finding names, whose counts it gives."""
        return Claim([site for site in self.sites if site.source == self.first.source], self.saving_ns)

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
        line = self.on_line
        return f"{units.duration(line.time_ns)} in {units.counted(line.calls, 'call')}"

    @property
    def op_usage(self) -> str:
        """`sum takes 3 ms in 10 calls`, of the first op on the first line."""
        alike = [site for site in self.on_line.sites if site.name == self.first.name]
        return f"{self.first.name} takes {Claim(alike, 0).usage}"

    @property
    def elsewhere(self) -> str:
        """A sentence to append, if the cause spans other lines."""
        lines = len({site.source for site in self.sites}) - 1
        time = units.duration(self.time_ns - self.on_line.time_ns)
        return f" The same goes for {time} on {units.counted(lines, 'more line')}." if lines else ""

    def finding(
        self,
        kind: str,
        evidence: str,
        advice: str,
        *,
        for_caller: str = "",
        rewrites: Sequence[Rewrite] = (),
        experiment: Experiment | None = None,
        needs_trial: bool = False,
    ) -> Finding:
        """`advice` is for the line's author. If that is a package, the user gets `for_caller` instead."""
        site = self.first
        inside = None if self.is_direct else site.record.library_source
        if inside is not None:
            remedy = for_caller or "Only a change there would mend it."
            advice, rewrites, experiment = f"This happens inside {site.package}. {remedy}", (), None
        return Finding(
            *(kind, site.name, site.source, round(self.saving_ns), evidence, advice, inside),
            rewrites=tuple(rewrites),
            experiment=experiment,
            needs_trial=needs_trial,
        )


class Search:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        # SciPy's kernels are no part of an expression, so most rules have nothing to say of them.
        self.sites_with_scipy = sites_of(contents)
        self.sites = [site for site in self.sites_with_scipy if site.library != SCIPY]
        samples = contents.samples.entries if contents.samples else ()
        self.profile_ns = sum(map(paid_ns, contents.records)) + sum(
            s.ns for s in samples if s.kind in WORKING
        )
        self._shortfalls = shortfalls(contents) if self.sites else {}
        self._claimed: set[int] = set()
        self._newly_claimed: set[int] = set()

    def found_by(self, find: Callable[["Search"], Iterable[Finding]]) -> Iterator[Finding]:
        """A finding that will not be shown leaves the time that it claimed to the later rules."""
        released: set[int] = set()
        self._newly_claimed = set()
        for finding in find(self):
            if is_ruled_out(finding, self.contents):
                released |= self._newly_claimed
            self._newly_claimed = set()
            yield finding
        self._claimed -= released

    @cached_property
    def statements(self) -> Statements:
        return Statements(self.contents, self.sites_with_scipy)

    @cached_property
    def costly_statements(self) -> list[Statement]:
        """Those that could be worth a finding, and whose source is known."""
        return self.statements.costing(max(LEAST_SAVING_NS, LEAST_SHARE_OF_PROFILE / 2 * self.profile_ns))

    def statement_of(self, site: Site) -> Statement | None:
        """None if the source is not known, or if the op is another package's doing."""
        return self.statements.of(site) if site.package in (None, site.library) else None

    def shortfall(self, site: Site) -> float:
        """By how many times the limits of the site's device look too low; 1 if they look right."""
        return self._shortfalls.get(site.record.device, 1)

    def is_free(self, site: Site) -> bool:
        return id(site) not in self._claimed

    def claim(
        self,
        sites: Sequence[Site],
        saving_ns: float,
        *,
        is_direct: bool = False,
        saves_launches: bool = False,
    ) -> Claim | None:
        """None if the saving is too small to mention, or if another finding has any of these sites."""
        # A time that is mostly launch says nothing of the kernel.
        if not saves_launches and is_mostly_launch([site.record for site in sites]):
            return None
        claim = Claim(sites, saving_ns, is_direct)
        is_inside = sites and claim.first.package and not is_direct
        share = LEAST_SHARE_IN_PACKAGE if is_inside else LEAST_SHARE_OF_PROFILE
        return claim if sites and self._take(sites, saving_ns, share, claim.time_ns) else None

    def claim_whole(self, ran: Activity, saving_ns: float) -> bool:
        """For a change that does away with whole lines, their time outside ops included."""
        parts = [*ran.sites, *ran.records, *ran.samples]
        if is_mostly_launch(ran.records):
            return False
        return self._take(parts, saving_ns, LEAST_SHARE_OF_PROFILE, ran.time_ns)

    def claim_slow_lines(
        self,
        sites: Iterable[Site],
        fixed_ns: Callable[[Site], float | None],
        least_ratio: float,
        cause: Callable[[Site], Hashable] = line_of,
    ) -> Iterator[Claim]:
        """`fixed_ns` is a site's time after the change. It is rough, so the gain must be `least_ratio`.

        Sites with the same `cause` are mended by one change, and make one claim.
        """
        for group in grouped(filter(self.is_free, sites), cause):
            slow, saving_ns = [], 0.0
            for site in group:
                if (after_ns := fixed_ns(site)) is not None and site.typical_ns > least_ratio * after_ns:
                    slow.append(site)
                    saving_ns += site.typical_ns - after_ns
            slow = costliest_first(slow)
            if slow and (claim := self.claim(slow, saving_ns, is_direct=self._is_direct(slow[0]))):
                yield claim

    def _is_direct(self, site: Site) -> bool:
        if site.library != SCIPY or site.package != SCIPY or not (statement := self.statements.of(site)):
            return False
        if site.record.category == "sparse":
            return bool(statement.calls("matmul"))
        # One kernel serves `fft`, `fft2` and `fftn`, and another both convolution and correlation.
        name = site.op.rstrip("2n").replace("correlate", "convolve")
        return any(
            call.library == SCIPY and call.name.rstrip("2n").replace("correlate", "convolve") == name
            for call in statement.calls()
        )

    def _take(self, parts: Sequence[object], saving_ns: float, share: float, time_ns: float) -> bool:
        is_large = saving_ns >= max(LEAST_SAVING_NS, share * self.profile_ns, LEAST_SHARE_OF_OP * time_ns)
        if not is_large or not self._claimed.isdisjoint(map(id, parts)):
            return False
        self._claimed.update(map(id, parts))
        self._newly_claimed.update(map(id, parts))
        return True


def statement_finding(
    kind: str, ran: Activity, saving_ns: float, evidence: str, advice: str, rewrites: Sequence[Rewrite] = ()
) -> Finding:
    """For a claim on a whole statement. It is named after its costliest op, or else after its kind."""
    record = max(ran.records, key=paid_ns, default=None)
    source = (record.stack if record else ran.samples[0].stack)[0].source
    name = record.name if record else kind
    return Finding(kind, name, source, round(saving_ns), evidence, advice, rewrites=tuple(rewrites))
