"""The rules, on made-up profiles: what each finds and saves, and what keeps it silent."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from made_limits import CPU, GPU, calls_of, judged
from made_profiles import FRAMES, printed, profile_of, record
from opprof.cli import main

MB = 1_000_000
ON_GPU = {"device": "cuda:0"}


def counted(made, **counters):
    return {**made, "counters": {**made.get("counters", {}), **counters}}


STRIDED = counted(calls_of("add", 4_000_000, 14 * MB, 7 * MB, layout="strided"), strided_calls=10)
UPCAST = calls_of("multiply", 1_000_000, 4 * MB, 8 * MB, dtypes=["float32", "float64"], first_at_ns=10)
BLAS = calls_of("matmul", 10**9, 14 * MB, 7 * MB, 14 * 10**8, category="gemm", dtypes=["int64"])
OBJECT = counted(calls_of("add", 20_000_000, 14 * MB, 7 * MB, dtypes=["object"]), boxed_number_calls=10)
POWER = counted(calls_of("power", 5_000_000, 7 * MB, 7 * MB), small_power_calls=10, small_power_multiplies=20)
FRESH = counted(
    calls_of("add", 1_000_000, 4_096_000, 2_048_000),
    page_faults=4500,
    page_fault_calls=9,
    new_bytes=20_480_000,
    reallocated_bytes=18_432_000,
)
CHAIN = [
    counted(calls_of("multiply", 15 * MB, 140 * MB, 70 * MB, calls=20), new_bytes=1400 * MB),
    counted(calls_of("add", 15 * MB, 140 * MB, 70 * MB), temporaries=20, temporary_bytes=1400 * MB),
]
TINY = calls_of("add", 300, 128, 64, calls=100_000, first_at_ns=1000)
KERNEL = counted(calls_of("add", 30_000, 14 * MB, 7 * MB, calls=1000, **ON_GPU), host_ns=5 * 10**6)
FETCH = counted(
    calls_of("get", 15_000, 8, 8, 0, 1000, "copy", stack=[1], **ON_GPU), to_host_bytes=8000, host_ns=4 * 10**7
)
WAIT = counted(calls_of("synchronize", 0, 0, 0, 0, 1000, "barrier", stack=[1], **ON_GPU), host_ns=3 * 10**7)


# The library reaches 70 bytes a nanosecond in the last cache, 14 past it, and 35 operations.
@pytest.mark.parametrize(
    ("records", "kind", "op", "line", "saving_ns", "words"),
    [
        ([STRIDED], "strided", "add", 9, 10 * (4e6 - 3e5 - 500), "np.ascontiguousarray"),
        (
            [{**STRIDED, "name": "aten::add"}],
            "strided",
            "aten::add",
            9,
            10 * (4e6 - 3e5 - 2000),
            ".contiguous()",
        ),
        ([{**STRIDED, **ON_GPU}], "strided", "add", 9, 10 * (4e6 - 3e4 - 5000), "cupy.ascontiguousarray"),
        ([UPCAST], "upcast", "multiply", 9, 6.5e6, "np.float32"),
        (
            [UPCAST, calls_of("exp", 3_000_000, 8 * MB, 8 * MB, stack=[1], first_at_ns=20)],
            *("upcast", "multiply", 9, 6.5e6 + 15e6, "after it takes 30.0 ms more"),
        ),
        ([BLAS], "blas", "matmul", 9, 10 * (1e9 - 4e7 - 9e5 - 1500), ".astype(np.float64)"),
        ([{**BLAS, "dtypes": ["float16"]}], "blas", "matmul", 9, 9.59e9, ".astype(np.float32)"),
        ([{**BLAS, "name": "einsum", "dtypes": ["float64"]}], "blas", "einsum", 9, 9.59e9, "optimize=True"),
        ([OBJECT], "object", "add", 9, 190e6, "numeric dtype"),
        ([POWER], "power", "power", 9, 10 * (5e6 - 5e5 - 1000), "x * x"),
        ([FRESH], "allocation", "add", 9, 9 * 2_048_000 * 0.25, "5,000 page faults"),
        (
            CHAIN,
            "temporaries",
            "multiply",
            9,
            4 / 9 * (450e6 - 45e6) - 6.3e9 / 393_216 * 500,
            "2 temporaries",
        ),
        ([{**step, **ON_GPU} for step in CHAIN], "temporaries", "multiply", 9, 200e6, "cupy.fuse"),
        ([TINY], "overhead", "add", 9, 100_000 * (300 - 192 / 70), "100,000 calls"),
        ([KERNEL, FETCH], "transfer", "get", 10, 999 * (15_000 + 5000), "8 B to the host 1,000 times"),
        ([KERNEL, WAIT], "transfer", "synchronize", 10, 999 * 5000, "Wait once"),
    ],
)
def test_each_kind(records, kind, op, line, saving_ns, words):
    (finding,) = judged(*records).findings()
    assert (finding.kind, finding.op, finding.source) == (kind, op, f"/app/model.py:{line}")
    assert finding.saving_ns == pytest.approx(saving_ns, rel=1e-3)
    assert words in finding.message
    assert finding.message in str(finding)


def timed(made, call_ns):
    total_ns = call_ns * made["calls"]
    return {**made, "first_ns": call_ns, **dict.fromkeys(("total_ns", "self_ns", "program_ns"), total_ns)}


SILENT = {
    "a broadcast or a slice of rows": [{**STRIDED, "counters": {}}],
    "strides that cost little": [timed(STRIDED, 500_000)],
    "strided calls that may be mostly overhead": [
        counted(calls_of("sum", 4000, 16_000, 8, calls=400, category="reduction"), strided_calls=400)
    ],
    "small draws, whose time is their work": [
        calls_of("random.zipf", 8000, 0, 960, calls=20_000, category="random")
    ],
    "strided, but bound by its maths": [{**STRIDED, "name": "exp"}],
    "the copy that mends the strides": [{**STRIDED, "name": "copy", "category": "copy", "counters": {}}],
    "under 2 % of the profile": [STRIDED, record("mine", total_ns=2 * 10**9)],
    "under 20 % of the op": [timed(FRESH, 3_000_000)],
    "a wait for the GIL": [counted(STRIDED, gil_calls=5, gil_ns=20e6)],
    "only the first call was slow": [{**STRIDED, "first_ns": 37e6}],
    "one call was held up": [{**STRIDED, "first_ns": 300_000, "histogram": [[294_912, 9], [33_554_432, 1]]}],
    "the program paid less than the reruns": [{**timed(STRIDED, 400_000), "warm_calls": 10, "self_ns": 40e6}],
    "no line to name": [{**STRIDED, "stack": []}],
    "ggml's op": [{**UPCAST, "name": "MUL"}],
    "an explicit conversion": [{**UPCAST, "name": "astype", "category": "copy"}],
    "a float64 total of float32 parts": [{**UPCAST, "name": "add", "dtypes": ["float64", "float32"]}],
    "a sum in float64": [{**UPCAST, "name": "sum", "category": "reduction"}],
    "a small float32 operand": [{**UPCAST, "bytes_in": UPCAST["bytes_out"] + 1000}],
    "BLAS on a busy machine": [{**BLAS, "dtypes": ["float64"]}],
    "an einsum that streams": [{**BLAS, "name": "einsum", "dtypes": ["float64"], "flops": 10**8}],
    "a fast integer kernel": [timed(BLAS, 50_000_000)],
    "strings or fractions": [{**OBJECT, "counters": {}}],
    "a fractional power": [{**POWER, "counters": {}}],
    "a power that the library multiplies out": [timed(POWER, 400_000)],
    "faults now and then": [counted(timed(FRESH, 400_000), page_faults=1500)],
    "results that are kept": [counted(FRESH, reallocated_bytes=0)],
    "first touches of a given array": [counted(FRESH, new_bytes=0, reallocated_bytes=0)],
    "one temporary": [CHAIN[0] | {"calls": 10}, counted(CHAIN[1], temporaries=10, temporary_bytes=700 * MB)],
    "a short loop": [calls_of("add", 3000, 128, 64, calls=400)],
    "slices that feed large ops": [
        TINY,
        calls_of("add", 3000, 200_000, 100_000, calls=100_000, first_at_ns=2000),
    ],
    "a copy that overlaps": [KERNEL, counted(timed(FETCH, 10**6), host_ns=5 * 10**6)],
    "copies with no work beside them": [FETCH],
    "a fetch beside long kernels": [timed(KERNEL, 10**7), FETCH],
}


@pytest.mark.parametrize("case", SILENT)
def test_silence(case):
    profile = judged(*SILENT[case])
    assert profile.findings() == []
    assert "What to change" not in printed(profile)


@pytest.mark.parametrize("made", [STRIDED, UPCAST, BLAS, TINY])
def test_advice_follows_the_recorded_library_and_not_the_name(made):
    def findings(**fields):
        return judged({**made, **fields}, meta={"hooks": ["numpy"]}).findings()

    assert len(findings(library="numpy")) == 1
    assert findings(library="engine") == findings(library="scipy") == findings() == []


def test_a_loop_is_one_finding_and_a_later_loop_is_no_part_of_it():
    same_loop = {**TINY, "name": "multiply", "stack": [1], "first_at_ns": 1500}
    later = calls_of("add", 3000, 200_000, 100_000, calls=100_000, stack=[2], first_at_ns=10**8)
    (finding,) = judged(TINY, timed(same_loop, 400), later).findings()
    assert (finding.op, finding.source) == ("multiply", "/app/model.py:10")
    assert finding.saving_ns == pytest.approx(70e6, rel=0.01)


def test_a_loops_saving_has_only_its_own_share_of_the_time_between_ops():
    sample = {"thread": 1, "kind": "python", "ns": 20e6, "count": 20, "stack": [0]}
    sections = {"threads": [{"id": 1}], "samples": {"entries": [sample]}}
    alone = judged(TINY).findings()[0].saving_ns
    assert judged(TINY, **sections).findings()[0].saving_ns == alone + 20e6
    slices = calls_of("getitem", 500, 0, 0, calls=500, category="index")
    assert judged(slices, calls_of("add", 400_000, 14 * MB, 7 * MB, calls=400), **sections).findings() == []


def test_faults_that_lines_pass_to_each_other_are_the_allocators_and_no_expressions():
    """As in an n-body step. Working in blocks on one line would only move its faults to the next."""
    chain = counted({**FRESH, "name": "square", "calls": 10}, temporaries=8, temporary_bytes=8 * 2_048_000)
    (finding,) = judged(timed(chain, 1_100_000), {**FRESH, "stack": [1]}).findings()
    assert (finding.kind, finding.source) == ("allocator", "/app/model.py:9")
    assert finding.saving_ns == 2 * 9 * 2_048_000 * 0.25
    assert "in 10 calls, with 5,000 page faults" in finding.evidence
    assert "MALLOC_TRIM_THRESHOLD_" in finding.advice


def test_a_conversion_is_not_told_to_pass_out():
    (finding,) = judged({**FRESH, "name": "astype", "category": "copy"}).findings()
    assert finding.kind == "allocator"


def test_half_precision_in_six_layers_is_one_finding():
    frames = [{"file": "/app/model.py", "line": line} for line in range(1, 7)]
    layers = [{**BLAS, "name": "aten::addmm", "dtypes": ["bfloat16"], "stack": [at]} for at in range(6)]
    (finding,) = judged(*layers, frames=frames).findings()
    assert "in 10 calls" in finding.evidence
    assert "5 more lines" in finding.evidence


def on_threads(threads, call_ns, flops=10**9, **fields):
    product = calls_of("matmul", call_ns, 14 * MB, 7 * MB, flops, category="gemm", **fields)
    return counted(product, pool_calls=10, pool_threads=10 * threads)


def test_too_few_threads_and_too_many():
    (few,) = judged(on_threads(1, 25e6)).findings()
    assert (few.kind, few.saving_ns) == ("threads", round(250e6 * (1 - 1 / 3.6)))
    assert "on 1 thread, with 4 CPUs" in few.evidence
    (many,) = judged({**on_threads(64, 200e6), "name": "aten::mm"}).findings()
    assert many.kind == "threads"
    assert "torch.set_num_threads(4)" in many.advice


def test_threads_that_are_right():
    assert judged(on_threads(4, 200e6)).findings() == []  # The machine was busy.
    assert judged(on_threads(64, 8e6)).findings() == []
    assert judged(on_threads(1, 500_000, flops=2 * 10**7)).findings() == []
    assert judged(on_threads(1, 25e6), meta={"worker": 1}).findings() == []
    assert (
        judged(
            on_threads(1, 25e6, thread=1), on_threads(1, 25e6, thread=2), threads=[{"id": 1}, {"id": 2}]
        ).findings()
        == []
    )


def test_the_same_time_is_not_offered_twice():
    assert [f.kind for f in judged(counted(timed(FRESH, 2_000_000), strided_calls=10)).findings()] == [
        "strided"
    ]


def test_without_limits_only_the_kinds_that_need_none_speak():
    for made in (STRIDED, BLAS, POWER, FRESH):
        assert profile_of(made).findings() == []
    assert [profile_of(made).findings()[0].kind for made in (UPCAST, OBJECT, TINY)] == [
        *("upcast", "object", "overhead")
    ]


def test_the_best_three_go_under_the_table_and_the_command_lists_all(tmp_path, capsys):
    profile = judged(STRIDED, POWER, OBJECT, TINY)
    assert [finding.kind for finding in profile.findings()] == ["object", "power", "strided", "overhead"]
    assert profile.group_by("line").findings() == profile.findings()
    text = printed(profile)
    assert max(map(len, text.splitlines())) <= 80
    assert "190 ms, estimated  object at model.py:9" in text
    assert "overhead at" not in text
    assert "And 1 more" in text
    assert "y = x \\* x" in profile.to_markdown()

    profile.save(tmp_path / "run.json")
    assert main(["findings", str(tmp_path / "run.json")]) == 0
    assert "overhead at model.py:9" in capsys.readouterr().out


def test_a_fault_in_one_rule_costs_only_its_findings(monkeypatch):
    warnings = []
    monkeypatch.setattr("opprof.analysis.findings.warn", warnings.append)
    monkeypatch.setattr("opprof.analysis.findings.kinds.power.find", lambda search: [][0])
    assert [finding.kind for finding in judged(STRIDED, POWER).findings()] == ["strided"]
    assert len(warnings) == 1
    assert "power" in warnings[0]


def test_a_file_name_stays_text():
    text = printed(judged(STRIDED, frames=[{"file": "/a/\x1b[2J" + "b" * 200 + ".py", "line": 9}]))
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80


EXTREMES = st.sampled_from([0, 1, 2, 1e-9, 0.5, 10**6, 10**30])
FIGURES = ("program_ns", "self_ns", "first_ns", "min_ns", "warm_calls", "bytes_in", "bytes_out", "flops")


@st.composite
def odd_records(draw):
    made = draw(
        st.sampled_from([STRIDED, UPCAST, BLAS, OBJECT, POWER, FRESH, *CHAIN, TINY, KERNEL, FETCH, WAIT])
    )
    figures = draw(st.dictionaries(st.sampled_from(FIGURES), EXTREMES | st.none(), max_size=3))
    counters = {name: draw(st.just(amount) | EXTREMES) for name, amount in made.get("counters", {}).items()}
    return {**made, **figures, "calls": draw(st.just(made["calls"]) | EXTREMES), "counters": counters}


@settings(max_examples=400)
@given(st.lists(odd_records(), min_size=1, max_size=3), st.sampled_from([CPU, {"device": "cpu"}]))
def test_any_valid_figures_can_be_judged(records, cpu):
    profile = judged(*records, limits={"machine": "odd", "devices": [cpu, GPU]})
    assert all(0 < finding.saving_ns < math.inf for finding in profile.findings())
    assert all(0 <= (op.headroom_ns or 0) <= 1.001 * (op.program_ns or math.inf) for op in profile.ops)
    assert printed(profile, "Headroom")


IN_PACKAGE = [
    *FRAMES,
    {"file": "/env/sklearn/gp/kernels.py", "line": 7, "package_path": "sklearn/gp/kernels.py"},
]


@pytest.mark.parametrize("records", [[STRIDED], [UPCAST], [BLAS], [OBJECT], [POWER], [FRESH], CHAIN, [TINY]])
def test_a_packages_op_names_both_lines_and_the_user_is_not_told_to_rewrite_it(records):
    (own,) = judged(*records).findings()
    profile = judged(*({**made, "library_frame": 3} for made in records), frames=IN_PACKAGE)
    (found,) = profile.findings()
    assert (found.kind, found.source, found.saving_ns) == (own.kind, "/app/model.py:9", own.saving_ns)
    assert (own.library_source, found.library_source) == (None, "sklearn/gp/kernels.py:7")
    assert found.advice.startswith("This happens inside sklearn. ")
    assert not any(sentence in found.advice for sentence in own.advice.split(". "))
    for text in (printed(profile), profile.to_markdown(), profile.to_html()):
        assert "in sklearn/gp/kernels.py:7" in text


def test_a_small_loss_inside_a_package_is_not_mentioned():
    rest = record("mine", total_ns=10**9)
    assert len(judged(STRIDED, rest).findings()) == 1
    assert judged({**STRIDED, "library_frame": 3}, rest, frames=IN_PACKAGE).findings() == []


def test_a_loops_saving_leaves_out_the_calls_that_a_package_made():
    theirs = {**timed(TINY, 200), "name": "multiply", "library_frame": 3}
    (found,) = judged(TINY, theirs, frames=IN_PACKAGE).findings()
    assert (found.library_source, found.saving_ns) == (None, judged(TINY).findings()[0].saving_ns)
