"""Puts findings into words: what was seen, and what to change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from opprof.analysis.findings import leads_of
from opprof.analysis.findings.sites import Lead
from opprof.analysis.findings.slow_kernels import why_no_blas
from opprof.model.contents import Contents
from opprof.render import advice, units
from opprof.render.text.escaping import cut_path
from opprof.render.text.screen import Screen

SHOWN_UNDER_TABLE = 3


@dataclass(frozen=True)
class Finding:
    """A change that should save time. docs/findings.md describes each kind."""

    kind: str
    op: str
    source: str
    saving_ns: float
    evidence: str
    advice: str

    @property
    def message(self) -> str:
        return f"{self.evidence} {self.advice}"

    def __str__(self) -> str:
        return f"{self.source}: {self.kind}, about {units.duration(self.saving_ns)} to save. {self.message}"


def findings_of(contents: Contents) -> list[Finding]:
    return [
        Finding(
            kind=lead.kind,
            op=lead.sites[0].record.name,
            source=lead.sites[0].source,
            saving_ns=round(lead.saving_ns),
            evidence=_EVIDENCE[lead.kind](lead),
            advice=advice.change_for(lead),
        )
        for lead in leads_of(contents)
    ]


def best_lines(findings: Sequence[Finding], screen: Screen) -> list[str]:
    """What goes under the table."""
    if not findings:
        return []
    lines = ["", *finding_lines(findings[:SHOWN_UNDER_TABLE], screen)]
    if rest := findings[SHOWN_UNDER_TABLE:]:
        more = f"And {len(rest)} more: see Profile.findings() or 'opprof findings FILE'."
        lines += [screen.paint(line, "dim") for line in screen.paragraph("", more)]
    return lines


def finding_lines(findings: Sequence[Finding], screen: Screen) -> list[str]:
    lines = [screen.paint("Findings, with estimated savings", "bold")]
    for finding in findings:
        saving = screen.text(units.duration(finding.saving_ns)).rjust(8)
        room = screen.width - len(f"{saving}  {finding.kind} at ")
        source = cut_path(screen.text(finding.source), room, screen.glyph("…"))
        lines.append(f"{screen.paint(f'{saving}  {finding.kind}', 'bold')} at {screen.paint(source, 'cyan')}")
        lines += screen.paragraph(" " * (10 if screen.width >= 60 else 2), finding.message)
    return lines


def _took(lead: Lead) -> str:
    calls = sum(site.record.calls for site in lead.sites)
    return f"{units.duration(lead.time_ns)} in {units.counted(calls, 'call')}"


def _name(lead: Lead) -> str:
    return lead.sites[0].record.name


def _strided(lead: Lead) -> str:
    rate = units.byte_rate(sum(site.traffic_bytes for site in lead.sites) / lead.time_ns * 1e9)
    return f"{_name(lead)} takes {_took(lead)}, at {rate}, because it steps across memory and not along it."


def _upcast(lead: Lead) -> str:
    first, *later = lead.sites
    sentence = (
        f"{_name(lead)} mixes float32 with float64, so it takes {units.duration(first.time_ns)} in float64"
    )
    if later:
        later_ns = lead.time_ns - first.time_ns
        return f"{sentence}; float64 work of that size after it takes {units.duration(later_ns)} more."
    return f"{sentence}."


def _blas(lead: Lead) -> str:
    rate = units.op_rate(sum(site.record.flops or 0 for site in lead.sites) / lead.time_ns * 1e9)
    reason = advice.NO_BLAS[why_no_blas(lead.sites[0])][0]
    return f"{_name(lead)} takes {_took(lead)}, at {rate}: {reason}."


def _temporaries(lead: Lead) -> str:
    count, size = round(lead.facts["temporaries"]), units.size(lead.facts["temporary_bytes"])
    return (
        f"The expression takes {units.duration(lead.time_ns)}, "
        f"and each time writes {count} temporaries of {size} only to read them back."
    )


def _allocation(lead: Lead) -> str:
    size = units.size(lead.sites[0].counter("new_bytes") / lead.sites[0].record.calls)
    faults = units.counted(round(sum(site.page_faults for site in lead.sites)), "page fault")
    return f"{_name(lead)} takes {_took(lead)}, with {faults}: each {size} result gets fresh pages."


def _overhead(lead: Lead) -> str:
    calls = sum(site.record.calls for site in lead.sites)
    size = units.size(sum(site.traffic_bytes for site in lead.sites) / calls)
    return f"A loop spends {_took(lead)} on {size} each, so the time goes into calling and not into work."


def _object(lead: Lead) -> str:
    return f"{_name(lead)} takes {_took(lead)} on an object array, whose numbers are Python objects."


def _power(lead: Lead) -> str:
    return f"{_name(lead)} takes {_took(lead)}, using the general routine for a small whole exponent."


def _transfer(lead: Lead) -> str:
    site = lead.sites[0]
    times = units.counted(sum(site.record.calls for site in lead.sites), "time")
    for counter, target in (("to_host_bytes", "the host"), ("to_device_bytes", site.record.device)):
        if moved_bytes := site.counter(counter):
            size = units.size(moved_bytes / site.record.calls)
            return f"{_name(lead)} copies {size} to {target} {times} in a loop, and no kernel runs meanwhile."
    return f"{_name(lead)} waits for {site.record.device} {times} in a loop, which then idles until a launch."


_EVIDENCE: dict[str, Callable[[Lead], str]] = {
    "strided": _strided,
    "upcast": _upcast,
    "blas": _blas,
    "temporaries": _temporaries,
    "allocation": _allocation,
    "overhead": _overhead,
    "object": _object,
    "power": _power,
    "transfer": _transfer,
}
