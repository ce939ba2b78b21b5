"""The spread over ranks, the straggler, and who is missing, on made-up and imported profiles."""

import gzip
import json

import pytest
from made_runs import MS, made, printed, rank_of, row, words

import opprof
from opprof import UsageError, merge
from samples import sample


def job(compute_ms, waiting_ms=None):
    waits = [[row("MPI.Allreduce", 5, ms * MS), row("MPI.Barrier", 1, MS)] for ms in waiting_ms or ()]
    return [
        rank_of(rank, len(compute_ms), row("matmul", 5, ms * MS), row("add"), *(waits[rank] if waits else ()))
        for rank, ms in enumerate(compute_ms)
    ]


def test_collectives_are_apart_and_the_straggler_is_named_with_its_op():
    pooled = merge(job([100, 102, 190, 98], [95, 93, 5, 97]))
    ranks = pooled.ranks()
    assert [(rank.compute_ns / MS, rank.collective_ns / MS) for rank in ranks.ranks] == [
        (110, 96),
        (112, 94),
        (200, 6),
        (108, 98),
    ]
    assert (ranks.compute.min_ns, ranks.compute.median_ns, ranks.compute.max_ns) == (
        108 * MS,
        111 * MS,
        200 * MS,
    )
    assert (ranks.straggler.rank, ranks.straggler.evidence) == (2, "compute")
    assert [(op.name, op.excess_ns) for op in ranks.straggler.ops] == [("matmul", pytest.approx(90 * MS))]
    assert "rank 2: it computed for 200 ms" in words(printed(pooled, by="rank"))
    assert "| 2 | node | 21 | 200 ms | 1.80 | 6.00 ms | straggler |" in pooled.group_by("rank").to_markdown()


def test_a_rank_that_is_late_outside_any_op_shows_in_the_others_waiting():
    straggler = merge(job([101, 100, 102], [300, 4, 298])).ranks().straggler
    assert (straggler.rank, straggler.evidence, straggler.ops) == (1, "collectives", ())


@pytest.mark.parametrize("ranks", [job([100, 104, 97], [9, 5, 12]), job([100, 110]), job([100])])
def test_ranks_that_are_alike_have_no_straggler(ranks):
    assert merge(ranks).ranks().straggler is None


@pytest.mark.parametrize(("started_at", "expected"), [(100, 1), (99, None)])
def test_a_long_life_counts_only_if_it_ends_late(started_at, expected):
    parts = [
        made(row("add"), meta={"rank": rank, "taken_at": start + life_s}, session={"wall_ns": life_s * 1e9})
        for rank, start, life_s in ((0, 100, 1), (1, started_at, 2))
    ]
    assert getattr(merge(parts).ranks().straggler, "rank", None) == expected


def test_a_rank_that_one_run_lacks_does_not_make_the_others_stragglers():
    ranks = merge(job([100, 100]), job([100, 100])[:1]).ranks()
    assert (ranks.straggler, [(absence.run, absence.rank) for absence in ranks.missing]) == (None, [(2, 1)])


def test_many_ranks_show_the_slowest_and_the_missing_in_ranges():
    parts = job([100 + rank % 7 + 100 * (rank == 50) for rank in range(64)])
    text = printed(merge(parts[:3], parts[10:63]), by="rank", top=5)
    assert "Missing ranks 3-9 and 63." in words(text)
    assert [line.split()[0] for line in text.splitlines() if line.endswith("straggler")] == ["50"]
    assert "51 more ranks left out" in text


def test_a_file_that_an_earlier_run_may_have_left_is_pointed_out():
    parts = [
        rank_of(rank, 2, row("add"), started_at=at, taken_at=at + 10) for rank, at in enumerate((5000, 1000))
    ]
    assert (
        merge(parts).notes[1] == "Perhaps left from an earlier run: rank 1, saved before another rank began."
    )


def test_a_ranks_own_workers_count_as_that_rank():
    parts = [
        rank_of(
            0,
            2,
            row("add"),
            job="a",
            pid=1,
            workers=[{"name": "loader", "pid": pid, "rank": 0} for pid in (2, 9)],
        ),
        rank_of(0, 2, row("add"), job="a", pid=2, parent_pid=1, worker="loader"),
        rank_of(1, 2, row("add"), job="b", pid=4, parent_pid=3, worker="loader"),
    ]
    pooled = merge(parts)
    assert ([rank.calls for rank in pooled.ranks().ranks], pooled.ranks().runs) == ([20, 10], 1)
    assert pooled.notes[1].startswith("Missing: rank 0 (loader, pid 9) and rank 1 (the main process, pid 3).")


def test_profiles_without_ranks_are_refused():
    with pytest.raises(UsageError, match="no profile here has one"):
        merge(made(row("a")), made(row("a"))).ranks()


def test_a_folder_of_real_traces_splits_as_their_events_do(tmp_path):
    expected = []
    for rank in (0, 1):
        path = sample(f"kineto/nccl_rank{rank}.json.gz")
        (tmp_path / f"{rank}.json.gz").symlink_to(path)
        with gzip.open(path) as file:
            kernels = [
                event for event in json.load(file)["traceEvents"] if event.get("cat", "").lower() == "kernel"
            ]
        expected += [
            sum(1000 * k["dur"] for k in kernels if ("nccl" in k["name"]) == is_nccl)
            for is_nccl in (False, True)
        ]
    ranks = opprof.load(tmp_path).ranks().ranks
    assert [ns for rank in ranks for ns in (rank.compute_ns, rank.collective_ns)] == pytest.approx(expected)
