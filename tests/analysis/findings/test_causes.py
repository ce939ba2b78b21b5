"""Each cause is found on its line, and every rewrite, pasted in, gives the program's own result.

The programs really run, so their evidence is real. Their times are made up, so that load changes nothing.
"""

import ast
import importlib.util
import os
import warnings
from dataclasses import replace

import numpy as np
import pytest
from cause_cases import CASES, OPENING

import opprof
from made_limits import judged
from opprof.analysis.findings import estimates_of
from opprof.analysis.findings.code.calls import common_name
from opprof.analysis.fixes.pasting import Placement
from opprof.model.frozen import FrozenDict
from opprof.model.record import Frame
from opprof.model.samples import Sample, Samples
from profiling import profiled

SLOW_CALL_NS, SLOW_FACTOR = 5e5, 40
_TIMED_COUNTERS = ("gil_", "page_fault", "pool_")


@pytest.fixture(autouse=True)
def _leave_pytorchs_one_warning_to_other_tests():
    torch = importlib.import_module("torch") if importlib.util.find_spec("torch") else None
    if torch:
        torch.set_warn_always(True)
    yield
    if torch:
        torch.set_warn_always(False)


def result_of(source, file="<pasted>"):
    names = {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Creating a tensor from a list")
        exec(compile(source, str(file), "exec"), names)
    return names["result"]


def timed(record, slow):
    moved_bytes = (record.bytes_in or 0) + (record.bytes_out or 0)
    time_ns = 400 * record.calls + moved_bytes / 70 + (record.flops or 0) / 35
    if common_name(record.name) in slow and not record.relay:
        time_ns = SLOW_FACTOR * time_ns + SLOW_CALL_NS * record.calls
    counters = {name: n for name, n in record.counters.items() if not name.startswith(_TIMED_COUNTERS)}
    times = dict.fromkeys(("total_ns", "self_ns", "program_ns"), time_ns)
    return record._replace(
        **times, first_ns=time_ns / record.calls, histogram=None, counters=FrozenDict(counters)
    )


def profile_of(case, file):
    for package in ("torch", "scipy", "pandas"):
        if package in case.source:
            pytest.importorskip(package)
    file.write_text(case.source)
    os.utime(file, (0, 0))  # A file that is newer than the process may not be the one that ran.
    expected = result_of(case.source)
    contents = profiled(lambda: result_of(case.source, file)).contents
    records = tuple(timed(record, case.slow) for record in contents.records)
    text = case.source.splitlines()[here(case) - 1].strip()
    stack = (Frame(str(file), here(case), text=text),)
    samples = (
        Samples((Sample(records[0].thread, "python", 1e9, 100, stack),)) if "python" in case.slow else None
    )
    return opprof.Profile(
        replace(contents, records=records, samples=samples, limits=judged().contents.limits)
    ), expected


def here(case):
    return next((at for at, text in enumerate(case.source.splitlines(), 1) if text.endswith("# here")), 1)


def assert_close(actual, expected, tolerance):
    if isinstance(expected, tuple | list):
        for pair in zip(actual, expected, strict=True):
            assert_close(*pair, tolerance)
        return
    assert type(actual) is type(expected) or np.ndim(expected) == 0
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.shape == expected.shape
    assert actual.dtype == expected.dtype or tolerance > 1e-9 or expected.dtype == np.longdouble
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.kind])
def test_the_cause_is_named_and_its_rewrites_give_the_same_result(name, tmp_path):
    case = CASES[name]
    profile, expected = profile_of(case, tmp_path / "program.py")
    (finding,) = profile.findings()
    assert (finding.kind, finding.source) == (case.kind, f"{tmp_path}/program.py:{here(case)}")
    assert finding.library_source is None or case.code is None or "sparse" in name
    assert case.words in finding.message
    assert (finding.code is None) if case.code is None else (case.code in finding.code)
    pasted = [finding.pasted_into(case.source)] if finding.code else []
    for rewrite in finding.rewrites[1:]:
        placement = Placement(rewrite, case.source, ast.parse(case.source))
        pasted.append(
            replace(finding, edits=placement.paste(placement.loops_to_leave()).edits).pasted_into(case.source)
        )
    for source in pasted:
        assert source != case.source
        actual = result_of(source)
        if case.tolerance is None:
            assert finding.rewrites[0].changes == "meaning"
            assert np.ravel(actual)[0] == pytest.approx(np.ravel(expected)[0], rel=1e-4)
        else:
            assert_close(actual, expected, case.tolerance)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.kind])
def test_a_near_miss_gets_no_finding_however_slow(name, tmp_path):
    profile, _ = profile_of(CASES[name], tmp_path / "program.py")
    assert estimates_of(profile.contents) == []


@pytest.mark.parametrize(("count", "is_shown"), [("int(0.8 * len(x))", False), ("min(5, len(x))", True)])
def test_a_sort_of_which_a_share_is_kept_needs_a_trial(count, is_shown, tmp_path):
    source = f"{OPENING}x = values(20_000); top = {count}\nresult = np.argsort(x)[:top]  # here\n"
    profile, _ = profile_of(CASES["the best, in order"]._replace(source=source), tmp_path / "program.py")
    assert [finding.kind for finding in estimates_of(profile.contents)] == ["sort"]
    assert bool(profile.findings()) == is_shown


@pytest.mark.parametrize("name", ["sum of pairs", "an inverse", "the least ten", "scaled first", "append"])
def test_a_saved_profile_names_the_cause_without_the_source_file(name, tmp_path):
    profile, _ = profile_of(CASES[name], tmp_path / "program.py")
    (live,) = profile.findings()
    profile.save(tmp_path / "run.json")
    assert opprof.load(tmp_path / "run.json").findings() == [live]
    (tmp_path / "program.py").write_text("\n" + CASES[name].source)
    (moved,) = opprof.load(tmp_path / "run.json").findings()
    assert (moved.kind, moved.source, moved.saving_ns, moved.edits) == (
        live.kind,
        live.source,
        live.saving_ns,
        (),
    )
    assert moved.code == live.code or name == "append"


def test_a_cause_on_several_lines_gives_the_named_lines_counts(tmp_path):
    (finding,) = profile_of(
        CASES["float16 on several lines"]._replace(slow=("multiply", "add")), tmp_path / "p.py"
    )[0].findings()
    assert "in 4 calls" in finding.evidence
    assert "on 1 more line." in finding.evidence
