"""Arithmetic on an object array whose elements are plain numbers."""

from collections.abc import Iterator

from opprof.analysis.findings.estimates import streaming_ns
from opprof.analysis.findings.operand_rewrites import with_operands_converted
from opprof.analysis.findings.operands import Array
from opprof.analysis.findings.search import Search
from opprof.analysis.findings.sites import Site
from opprof.model.finding import Finding


def find(search: Search) -> Iterator[Finding]:
    sites = [site for site in search.sites if site.part("boxed_number_calls") > 0.5]
    for claim in search.claim_slow_lines(sites, _numeric_ns, 2, lambda site: site.package):
        yield claim.finding(
            "object",
            f"{claim.op_usage} on an object array, whose numbers are Python objects.{claim.elsewhere}",
            "Convert it once to a numeric dtype, if its values fit one. "
            ".astype(float) makes floats of integers too, and rounds those above 2**53.",
            for_caller="If the data is yours, convert it to a numeric dtype before you pass it in.",
            rewrites=with_operands_converted(
                search, claim.first, "numbers", _as_floats, "precision", only_once=True
            ),
        )


def _as_floats(array: Array) -> str | None:
    return "X.astype(float)" if array.kind == "O" else None


def _numeric_ns(site: Site) -> float:
    return max(0.05 * site.typical_ns, streaming_ns(site, site.traffic_bytes, site.record.calls) or 0)
