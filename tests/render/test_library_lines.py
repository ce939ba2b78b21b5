"""The user's line with the library's beside it, and compiled calls that have no cost model."""

import csv
import io

import pytest

from made_limits import calls_of, judged
from made_profiles import FRAMES, column, printed, profile_of, record

KERNELS = "sklearn/gaussian_process/kernels.py"
PACKAGE_FRAMES = [*FRAMES, *({"file": f"/env/{KERNELS}", "line": n, "package_path": KERNELS} for n in (7, 8))]
GSSV = calls_of("superlu.gssv", 10**8, 4_000_000, 1_000_000, category="compiled", library="scipy")
GSSV["flops"] = None
ADD = calls_of("add", 30_000_000, 160_000_000, 80_000_000)


@pytest.fixture
def through_a_package():
    return profile_of(
        record("exp", total_ns=2000, library_frame=3),
        record("exp", total_ns=3000, library_frame=4),
        record("exp", total_ns=4000, library_frame=3, stack=[1]),
        record("add"),
        frames=PACKAGE_FRAMES,
    )


def test_the_library_line_is_the_costliest_below_the_users_line(through_a_package):
    assert [(op.source, op.library_source) for op in through_a_package.ops] == [
        ("/app/model.py:9", f"{KERNELS}:8"),
        ("/app/model.py:9", None),
    ]
    lines = through_a_package.group_by("line").ops
    assert [op.library_source for op in lines] == [f"{KERNELS}:8", f"{KERNELS}:7"]


@pytest.mark.parametrize("by", [None, "line"])
@pytest.mark.parametrize("width", [80, 160])
def test_it_is_printed_with_its_package_at_any_width(through_a_package, width, by):
    assert f"{KERNELS}:8" in printed(through_a_package, width=width, by=by)


def test_it_is_exported(through_a_package):
    first, second = csv.DictReader(io.StringIO(through_a_package.to_csv()))
    assert (first["LibraryLine"], second["LibraryLine"]) == (f"{KERNELS}:8", "")
    assert f"| {KERNELS}:8 |" in through_a_package.to_markdown()
    assert column(through_a_package.rows(), "FileName") == ["/app/model.py:9"] * 2


def test_a_function_gets_its_file_only_if_another_has_its_name():
    frames = [*FRAMES, {"file": "/app/tools.py", "line": 1, "function": "main"}]
    records = [record(total_ns=1000 * (4 - n), stack=[n]) for n in range(4)]
    groups = profile_of(*records, record(total_ns=10, stack=[]), frames=frames).group_by("function").ops
    assert {op.name: op.total_ns for op in groups} == {
        "step": 7000,
        "main (/app/main.py)": 2000,
        "main (/app/tools.py)": 1000,
        "(no function)": 10,
    }


@pytest.mark.parametrize("calls", [[GSSV], [GSSV, {**GSSV, "stack": [1]}]])
def test_an_unmodelled_call_keeps_its_operands_bytes_but_has_no_rate_or_limit(calls):
    peek = [{"device": "cpu", "size_class": 20, "bytes_per_second": 1e10}]
    profile = judged(*({**made, "size_class": 20} for made in calls), peek=peek)
    (op,) = profile.ops
    assert (op.bytes_in, op.bytes_out) == (len(calls) * 40e6, len(calls) * 10e6)
    assert profile.rows("Headroom")[1][7:] == [""] * 6
    assert (op.roofline, profile.findings()) == (None, [])


def test_a_line_with_an_unmodelled_call_has_only_the_other_ops_rate_and_says_so():
    (line,) = judged(GSSV, ADD).group_by("line").ops
    assert line.bytes_per_second == pytest.approx(8e9)
    assert "~8.00 GB/s" in printed(judged(GSSV, ADD), by="line", width=160)


def test_a_compiled_call_is_a_relay_if_most_of_its_time_is_its_childrens():
    relays = [profile_of({**GSSV, "self_ns": self_ns}).ops[0].relay for self_ns in (4e8, 6e8)]
    assert relays == [True, False]
