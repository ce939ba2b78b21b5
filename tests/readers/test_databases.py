"""Nsight Systems' and rocprofv3's databases: what is read, what never is, and each way to be unusable."""

import contextlib
import gzip
import random
import sqlite3

import pytest
from made_databases import NSYS, NSYS_SCHEMA, ROCPD, SECRET, made
from vendor_texts import totals

import opprof
from opprof import OpprofError, ProfileFileError
from opprof.cli import main
from opprof.readers.databases import database, reader
from opprof.readers.databases import totals as totals_module
from samples import sample


@pytest.fixture
def path(tmp_path):
    return tmp_path / "my run?#1"


def test_nsys_gives_kernels_their_ranges_and_ops_in_each_process(path):
    profile = opprof.load(made(path, NSYS))
    assert totals(profile) == {"gemm": (2, 3000), "relu": (1, 500)}
    assert totals(profile.group_by("scope")) == {"step": (2, 3000), "(no scope)": (1, 500)}
    (product,) = profile.where(launched_by="aten::mm").ops
    assert (product.total_ns, str(product.shapes[0]), product.flops) == (1000, "m=4 n=2 k=8", None)
    assert profile.meta["gpu"] == "NVIDIA H200"
    gpu = profile.gpu_time[0]
    assert (gpu.busy_ns, gpu.host_wait_ns, gpu.transfers.pageable_ns) == (3400, 5000, 400)
    assert (gpu.host_activity[0].scope, gpu.host_activity[0].time_ns) == ("step/load", 3500)


@pytest.mark.parametrize(
    ("script", "ops", "expected"),
    [
        (NSYS, "copies", {"[CUDA memcpy Device-to-Host, pageable]": (1, 400)}),
        (NSYS, "api", {"cudaLaunchKernel": (3, 300)}),
        (NSYS, "ranges", {"step": (1, 9000), "load": (1, 3500)}),
        (NSYS, "cpu", {"aten::mm": (1, 1000)}),
        (ROCPD, "copies", {"MEMORY_COPY_DEVICE_TO_HOST": (1, 400)}),
        (ROCPD, "api", {"hipLaunchKernel": (2, 200)}),
        (ROCPD, "ranges", {"step": (1, 9000)}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
)
def test_the_other_kinds_of_row(path, script, ops, expected):
    assert totals(opprof.load(made(path, script), ops=ops)) == expected


def test_rocpd_gives_kernels_their_ranges_and_the_gpu_its_waits(path):
    profile = opprof.load(made(path, ROCPD))
    assert totals(profile.group_by("scope")) == {"step": (2, 3000)}
    (gpu,) = profile.gpu_time
    assert (gpu.device, gpu.busy_ns, gpu.host_wait_ns, gpu.transfers.calls) == ("gpu:2", 3400, 5000, 1)


def test_a_graph_that_was_traced_whole_is_busy_time_and_further_tables_are_named(path):
    more = """CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, "end", deviceId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (3000, 8000, 0);
        CREATE TABLE MPI_P2P_EVENTS (start, "end"); INSERT INTO MPI_P2P_EVENTS VALUES (1, 2);"""
    profile = opprof.load(made(path, NSYS + more))
    assert (profile.total_ns, profile.gpu_time[0].idle_ns) == (3500, 0)
    assert "--cuda-graph-trace=node" in profile.notes[0]
    assert "MPI_P2P_EVENTS" in profile.notes[1]


@pytest.mark.parametrize("name", ["nsys/2026_h100_two_gpus.sqlite", "rocprof/v3_rocpd.db", None])
def test_a_large_database_gives_the_same_table_and_its_context_on_request(path, monkeypatch, name):
    bad_rows = (
        "INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName) VALUES (5, 1, 1), (1, NULL, 1)"
    )
    file = sample(name) if name else made(path, NSYS + bad_rows)
    whole = opprof.load(file)
    monkeypatch.setattr(reader, "MOST_KERNELS_IN_CONTEXT", 1)
    monkeypatch.setattr(totals_module, "_BLOCK_ROWS", 1000 if name else 2)
    quick = opprof.load(file)

    def table(profile):
        return {(op.name, op.device, op.calls, op.total_ns, op.min_ns, op.median_ns) for op in profile.ops}

    assert table(quick) == table(whole)
    assert (quick.gpu_time, sum("--context" in note for note in quick.notes)) == ((), 1)
    assert any("were left out" in note for note in quick.notes) == (name is None)
    assert opprof.load(file, context=True) == whole


def test_grouping_by_scope_asks_for_the_context(path, monkeypatch, capsys):
    monkeypatch.setattr(reader, "MOST_KERNELS_IN_CONTEXT", 1)
    assert main(["report", str(made(path, NSYS)), "--by", "scope"]) == 0
    assert "step" in capsys.readouterr().out


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
@pytest.mark.parametrize("script", [NSYS, ROCPD], ids=["nsys", "rocpd"])
def test_nothing_is_written_and_no_secret_is_read(path, script, journal):
    before = made(path, f"PRAGMA journal_mode = {journal}; {script}").read_bytes()
    assert SECRET.encode() in before
    profile = opprof.load(path)
    assert SECRET not in profile.to_json() + profile.to_markdown()
    assert (list(path.parent.iterdir()), path.read_bytes()) == ([path], before)


def test_a_view_cannot_hand_on_the_command_line(path):
    view = f"{KERNELS_AS} SELECT 1 start, 2 end, command name FROM rocpd_info_process"
    assert totals(opprof.load(made(path, view))) == {"(unnamed)": (1, 1)}


def test_a_gzipped_database(path, load):
    assert load(gzip.compress(made(path, NSYS).read_bytes())) == opprof.load(path)


def test_a_gzip_of_empty_pages_is_refused_before_it_fills_the_disk(load):
    header = b"SQLite format 3\0\x10".ljust(28, b"\0") + b"\xff" * 4
    with pytest.raises(ProfileFileError, match="64 MiB of blanks"):
        load(gzip.compress(header) + gzip.compress(bytes(1 << 20)) * 5000)


KERNELS_AS = f"{ROCPD} DROP TABLE kernels; CREATE VIEW kernels AS"
MANY = ", ".join(f"regions r{n}" for n in range(30))
ERRORS = {
    "has no kernels. Record with `nsys profile": NSYS_SCHEMA,
    "give --ops copies or --ops api or --ops ranges": f"{NSYS} DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL",
    "Run rocprofv3 with --kernel-trace": f"{ROCPD} DELETE FROM kernels",
    "a schema that opprof does not know. It reads": "CREATE TABLE songs (title)",
    "a schema that opprof does not know (no such column": f"{KERNELS_AS} SELECT 1 AS one",
    "nvprof's database": "CREATE TABLE StringTable (value); CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (name)",
    "rocmProfileData (.rpd)": "CREATE TABLE rocpd_op (id); CREATE TABLE rocpd_string (id)",
    "rocprof-compute's": "CREATE TABLE compute_workload (id)",
    "rocprof v1": "CREATE TABLE A (id); CREATE VIEW top AS SELECT * FROM A",
    "is recursive": f"""{KERNELS_AS} WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)
        SELECT i start, i + 1 end, 'k' name FROM n""",
    "computes far more": f"{KERNELS_AS} SELECT 1 start, 2 end, 'k' name, 0 agent_log_index FROM {MANY}",
    "than the file holds": f"{KERNELS_AS} SELECT 1 start, count(*) end, 'k' name FROM {MANY}",
}


@pytest.mark.parametrize("message", ERRORS)
def test_an_unusable_database_is_named_with_a_way_out(path, message):
    with pytest.raises(ProfileFileError) as caught:
        opprof.load(made(path, ERRORS[message]))
    assert message in str(caught.value)


@pytest.mark.parametrize("length", [16, 100, 5000, -1])
def test_a_cut_off_database(path, load, length):
    with pytest.raises(ProfileFileError, match="cut off"):
        load(made(path, NSYS).read_bytes()[:length])


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_database_that_is_being_written(path, monkeypatch, journal):
    monkeypatch.setattr(database, "_LOCK_WAIT_S", 0)
    with contextlib.closing(sqlite3.connect(made(path, NSYS), isolation_level=None)) as writer:
        writer.executescript(f"PRAGMA journal_mode = {journal}; DELETE FROM NVTX_EVENTS; BEGIN EXCLUSIVE")
        with pytest.raises(ProfileFileError, match="is locked"):
            opprof.load(path)


@pytest.mark.parametrize("script", [NSYS, ROCPD], ids=["nsys", "rocpd"])
def test_damaged_databases(path, load, script):
    data, chance = made(path, f"PRAGMA page_size = 512; {script}").read_bytes(), random.Random(0)
    used = [at for at, byte in enumerate(data) if byte and at >= 16]
    for _ in range(150):
        damaged = bytearray(data)
        for at in chance.sample(used, 2):
            damaged[at] = chance.randrange(256)
        with contextlib.suppress(OpprofError):
            profile = load(bytes(damaged))
            assert opprof.Profile.from_json(profile.to_json()).rows() == profile.rows()
