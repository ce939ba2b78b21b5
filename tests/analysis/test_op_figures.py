"""Ops, groups and coverage against figures worked out by hand."""

import pickle
import statistics

import pytest

from made_profiles import VERSION_1, column, profile_of, record
from opprof.errors import UsageError
from opprof.model.histogram import bucket_width_ns
from opprof.profile import load

HEADER = "Name FileName Count TotalTime AvgTime MinTime MaxTime Input Output InOut Compute"


def totals(profile):
    return {op.name: op.total_ns for op in profile.ops}


def test_dtypes_layout_device_and_relay_split_ops_and_lines_do_not():
    others = [{"layout": "strided"}, {"dtypes": ["float32"]}, {"device": "cuda:0"}, {"relay": True}]
    profile = profile_of(record(), record(stack=[1], thread=2), *(record(**fields) for fields in others))
    assert [op.calls for op in profile.ops] == [20, 10, 10, 10, 10]


def test_an_op_sums_its_records():
    (op,) = profile_of(
        record(total_ns=1000, bytes_in=160, bytes_out=80, flops=10, first_ns=7, first_at_ns=50),
        record(total_ns=1500, bytes_in=20, bytes_out=10, flops=5, first_ns=8, first_at_ns=9, stack=[1]),
        record(total_ns=1500, bytes_in=20, bytes_out=10, flops=5, first_ns=9, first_at_ns=70),
    ).ops
    assert (op.calls, op.runs, op.total_ns, op.min_ns, op.max_ns) == (30, 30, 4000, 100, 150)
    assert (op.bytes_in, op.bytes_out, op.flops, op.bytes_per_second) == (200, 100, 20, 7.5e7)
    assert (op.first_ns, op.source, op.dtypes) == (8, "/app/model.py:9", ("float64",))


def test_rows_are_jittors_with_plain_numbers():
    rows = profile_of(record(calls=4, total_ns=10, bytes_in=80, bytes_out=40, flops=10**9)).rows()
    assert rows[0] == HEADER.split()
    assert rows[1][:7] == ["add", "/app/model.py:9", "4", "10", "2.5", "2", "3"]
    assert rows[1][7:] == ["8000000000", "4000000000", "12000000000", "100000000000000000"]


def test_stack_and_shapes_follow_the_file_name():
    profile = profile_of(
        record("matmul", total_ns=3000, stack=[1, 2], shape=[8, 2, 3, 4], shape_kind="mnk"),
        record("matmul", calls=1, stack=[0, 2], shape=[5]),
    )
    assert profile.rows()[1][1].splitlines() == [
        "/app/model.py:10",
        "/app/main.py:40",
        "batch=8 m=2 n=3 k=4: 10 calls, 75.0%",
        "(5,): 1 call, 25.0%",
    ]


def test_only_the_ten_costliest_shapes_are_kept():
    (op,) = profile_of(*(record(total_ns=n, calls=1, shape=[n]) for n in range(1, 13))).ops
    assert [shape.shape for shape in op.shapes] == [(n,) for n in range(12, 2, -1)]
    assert (op.shapes[0].count, op.shapes[0].share) == (1, 12 / 78)


def test_what_a_file_lacks_stays_unknown():
    profile = profile_of({"name": "kernel", "calls": 2, "total_ns": 10})
    (op,) = profile.ops
    unknown = "dtypes source runs self_ns program_ns first_ns min_ns bytes_in flops median_ns stddev_ns"
    assert {getattr(op, name) for name in unknown.split()} == {None}
    assert profile.rows()[1] == ["kernel", "", "2", "10", "5", "", "", "", "", "", ""]
    assert (profile.total_ns, profile.traffic_bytes, profile.coverage) == (10, None, None)


def test_a_partial_rate_uses_only_the_time_of_records_that_know():
    (op,) = profile_of(record(flops=500), record(total_ns=9000, stack=[1])).ops
    assert (op.flops, op.flops_per_second, op.partial) == (500, 5e8, {"flops_per_second"})


def test_zero_time_gives_unknown_rates():
    assert profile_of(record(total_ns=0, bytes_in=8, bytes_out=8, flops=1)).rows()[1][7:] == [""] * 4


def test_peek_copies_each_size_class_at_its_own_rate():
    rates = [(10, 1e9), (11, 4e9)]
    peek = [{"device": "cpu", "size_class": size, "bytes_per_second": rate} for size, rate in rates]
    known = [record(size_class=size, bytes_in=3000, bytes_out=1000) for size in (10, 11)]
    profile = profile_of(*known, record("exp", 1, 1, size_class=12, bytes_in=8, bytes_out=8), peek=peek)
    assert column(profile.rows(), "Peek") == ["1600000000", ""]


def test_the_spread_merges_across_records():
    def timed(times_ns, line):
        buckets = [[ns - ns % bucket_width_ns(ns), 1] for ns in times_ns]
        sums = {"run_sum_ns": sum(times_ns), "run_sum_squares": sum(ns * ns for ns in times_ns)}
        extremes = {"min_ns": min(times_ns), "max_ns": max(times_ns)}
        return record(
            "add", len(times_ns), sum(times_ns), stack=[line], histogram=buckets, **sums, **extremes
        )

    (op,) = profile_of(timed(range(1000, 1500), 0), timed(range(1500, 2000), 1)).ops
    assert (op.median_ns, op.p99_ns) == (1500, pytest.approx(1990, rel=0.01))
    assert (op.quantile_ns(0), op.quantile_ns(1)) == (1000, 1999)
    assert op.stddev_ns == pytest.approx(statistics.stdev(range(1000, 2000)))


def test_relays_add_only_their_self_time():
    profile = profile_of(record("pad", total_ns=1300, self_ns=300, relay=True), record("copy"))
    assert (totals(profile), profile.total_ns) == ({"pad": 1300, "copy": 1000}, 1300)
    (line,) = profile.group_by("line").ops
    assert (line.total_ns, line.min_ns, line.max_ns, line.op_names) == (1300, None, None, ("copy", "pad"))


@pytest.mark.parametrize(
    ("flag", "argument", "count"), [(0, None, 1), (1, None, 0), (1, False, 1), (0, True, 0)]
)
def test_hide_relay_defaults_to_the_profiles_flag(flag, argument, count):
    profile = profile_of(record("pad", relay=True), flags={"hide_relay": flag})
    assert len(profile.rows(hide_relay=argument)) == 1 + count


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("op", "exp", "add"),
        ("LINE", "/app/model.py:10", "/app/model.py:9"),
        ("shape", "(2, 3)", "(no shape)"),
        ("scope", "a/b", "(no scope)"),
        ("category", "special", "elementwise"),
        ("thread", "worker 2", "worker 1"),
        ("device", "cuda:0", "cpu"),
        ("rank", "0", "3"),
    ],
)
def test_groups(key, first, second):
    where = {"stack": [1], "shape": [2, 3], "scope": ["a", "b"], "thread": 2, "device": "cuda:0"}
    threads = [{"id": 1, "name": "worker", "labels": {"rank": 3}}, {"id": 2, "name": "worker"}]
    exp = record("exp", total_ns=5000, category="special", labels={"rank": 0}, **where)
    profile = profile_of(record(), record(dtypes=["int8"]), exp, threads=threads)
    assert totals(profile.group_by(key)) == {first: 5000, second: 2000}
    assert profile.group_by("op").group_by(key) == profile.group_by(key)


def test_bad_keys_say_what_would_do():
    profile = profile_of(record(labels={"phase": "forward"}))
    with pytest.raises(
        UsageError,
        match="op, line, shape, scope, block, module, category, library, function, thread, device, phase",
    ):
        profile.group_by("lines")
    with pytest.raises(UsageError, match="record_shape=1"):
        profile.group_by("shape")
    with pytest.raises(UsageError, match=", ".join(HEADER.split())):
        profile.rows("Time")
    with pytest.raises(UsageError, match="record_peek=1"):
        profile.rows("Peek")


@pytest.mark.parametrize("title", [*HEADER.split()[2:], "Peek"])
def test_sorting_puts_the_largest_first_and_unknown_last(title):
    cells = column(load(VERSION_1).rows(title.upper()), title)
    known = sorted(filter(None, cells), key=float, reverse=True)
    assert cells == known + [""] * (len(cells) - len(known))


def test_file_names_sort_by_line_number():
    profile = profile_of(record("nowhere", stack=[]), record("nine"), record("ten", stack=[1]))
    assert column(profile.rows("FileName"), "Name") == ["ten", "nine", "nowhere"]


def test_coverage_leaves_out_extra_runs_and_other_devices():
    profile = profile_of(
        record(total_ns=300, program_ns=900),
        record(total_ns=500, thread=2),
        record(total_ns=7000, device="cuda:0"),
        threads=[{"id": 1, "wall_ns": 4000, "extra_ns": 3000}, {"id": 2, "wall_ns": 1000}, {"id": 3}],
    )
    assert [thread.coverage for thread in profile.threads] == [0.9, 0.5, None]
    assert profile.coverage == 0.7


def test_a_profile_is_immutable_and_pickles():
    profile = load(VERSION_1)
    for target, name in [(profile, "ops"), (profile.ops[0], "calls"), (profile.records[0], "calls")]:
        with pytest.raises(AttributeError):
            setattr(target, name, 0)
    with pytest.raises(TypeError):
        profile.flags["rerun"] = 0
    copy = pickle.loads(pickle.dumps(profile))
    assert (copy, copy.ops, hash(copy)) == (profile, profile.ops, hash(profile))


def test_a_workers_record_adds_only_counters_and_its_own_threads_coverage():
    helper = {"name": "add", "dtypes": ["float64"], "layout": "contiguous", "device": "cpu", "calls": 0}
    helper |= {"total_ns": 0, "counters": {"work_ns": 300, "wait_ns": 200}}
    profile = profile_of(
        record(bytes_in=8, bytes_out=8, first_ns=100, first_at_ns=5),
        {**helper, "thread": 2},
        {**helper, "thread": 1, "labels": {"worker": 3}},
        threads=[{"id": 1, "wall_ns": 2000}, {"id": 2, "wall_ns": 2000}],
    )
    (op,) = profile.ops
    assert (op.min_ns, op.max_ns, op.first_ns, op.partial) == (100, 100, 100, frozenset())
    assert op.counters["work_ns"] == 600
    assert [thread.coverage for thread in profile.threads] == [0.5, 0.25]


def test_ops_of_one_name_are_told_apart_by_their_library():
    profile = profile_of(record(library="numpy", total_ns=3000), record(library="engine"))
    assert [(op.name, op.library) for op in profile.ops] == [("add", "numpy"), ("add", "engine")]
    assert [(op.name, op.total_ns) for op in profile.group_by("library").ops] == [
        ("numpy", 3000),
        ("engine", 1000),
    ]
    assert profile.group_by("op").ops[0].library is None


def test_worker_still_groups_and_selects_the_threads_of_a_graph():
    profile = profile_of(*(record(total_ns=1000 * n, labels={"graph_thread": n}) for n in (1, 2)))
    assert [op.name for op in profile.group_by("worker").ops] == ["2", "1"]
    assert profile.where(worker=1).total_ns == 1000
