"""Real two-process runs on loopback, under each engine."""

import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import engine_programs
import pytest
from engine_programs import DELAY_S, STEPS
from made_runs import calls_by, printed, words

import opprof

PATIENCE_S = 240
LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo",
    "OMP_NUM_THREADS": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def needs(module):
    if importlib.util.find_spec(module) is None:
        pytest.skip(f"{module} is not installed")


def launched(folder, launcher, *arguments, **variables):
    """Runs engine_programs.py, and gives how it ended with the folder's profile."""
    command = [*launcher, "-m", "opprof", "run", "-o", f"{folder}/out/", engine_programs.__file__, *arguments]
    done = subprocess.run(
        command,
        env=os.environ | LOOPBACK | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
        stdin=subprocess.DEVNULL,
    )
    print(done.stderr)
    return done, opprof.load(folder / "out")


def adds(profile):
    return {rank: calls for (name, rank), calls in calls_by(profile, "rank").items() if name == "add"}


def check(profile, fate):
    ranks, text = profile.ranks(), words(printed(profile, by="rank"))
    assert {rank.host for rank in ranks.ranks} == {socket.gethostname()}
    if fate == "killed":
        assert adds(profile) == {0: STEPS}
        assert [absence.rank for absence in ranks.missing] == [1]
        assert "Missing rank 1" in text
    else:
        assert adds(profile) == {0: STEPS, 1: 2 * STEPS}
        assert (ranks.runs, ranks.missing) == (1, ())
        assert "Straggler rank 1:" in text
    if fate == "computes":
        assert ranks.straggler.ops[0].name == "planted"


def check_waiting(profile):
    """Rank 0 waits out the delays. A sleep is never shorter than asked."""
    first, second = profile.ranks().ranks
    assert first.collective_ns > (STEPS - 1) * DELAY_S * 1e9 / 2
    assert first.collective_ns > second.collective_ns


@pytest.mark.parametrize(
    ("method", "fate"),
    [
        ("spawn", "computes"),
        ("fork", "sleeps"),
        ("forkserver", "killed"),
        *(slow("fork", "killed"), slow("spawn", "killed"), slow("forkserver", "computes")),
    ],
)
def test_multiprocessing(tmp_path, method, fate):
    done, profile = launched(tmp_path, [sys.executable], "multiprocessing", fate, method)
    assert (done.returncode, done.stderr.count("TotalTime")) == (0, 1)
    assert calls_by(profile, "rank")["multiply", "main"] == 1
    check(profile, fate)


def mpi_launcher(kind):
    needs("mpi4py")
    beside_python = str(Path(sys.executable).parent)
    name = {"mpich": "mpiexec.hydra", "openmpi": "mpirun.openmpi"}[kind]
    program = shutil.which(name, path=beside_python) or shutil.which(name)
    if program is None:
        pytest.skip(f"{name} is not installed")
    return [program, *["-iface", "lo"] * (kind == "mpich"), "-n", "2", sys.executable]


@pytest.mark.parametrize(
    ("kind", "fate"),
    [
        ("mpich", "killed"),
        ("mpich", "sleeps"),
        slow("mpich", "computes"),
        slow("openmpi", "killed"),
        slow("openmpi", "sleeps"),
    ],
)
def test_mpirun(tmp_path, kind, fate):
    # Left alone, mpi4py takes the library beside Python, which is MPICH's.
    library = {"MPI4PY_MPIABI": kind} if kind == "openmpi" else {}
    done, profile = launched(tmp_path, mpi_launcher(kind), "mpi", fate, **library)
    check(profile, fate)
    if fate == "killed":
        assert done.returncode != 0
        return
    assert (done.returncode, done.stdout.count("3.0"), done.stderr.count("TotalTime")) == (0, 2, 1)
    calls = {name: count for name, count in calls_by(profile).items() if name.startswith("MPI.")}
    assert calls == {"MPI.Barrier": 2, "MPI.Allreduce": 2 * STEPS, "MPI.Waitall": 2, "MPI.allreduce": 2}
    check_waiting(profile)


@pytest.mark.slow
@pytest.mark.parametrize("fate", ["sleeps", "computes", "killed"])
def test_torchrun(tmp_path, fate):
    needs("torch")
    rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", *rendezvous]
    done, profile = launched(tmp_path, launcher, "torch", fate)
    check(profile, fate)
    if fate != "killed":
        assert (done.returncode, done.stdout.count("3.0")) == (0, 2)
        check_waiting(profile)


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        # Dask leaves its workers' variables, such as one BLAS thread, in this process.
        mock.patch.dict(os.environ),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            **options,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        client.run(engine_programs.work, 0, "warms up")
        yield client


def work_on(client, fate):
    # By address, as the scheduler can forget the name of a worker that was replaced.
    ranks = client.run(lambda dask_worker: dask_worker.name)
    client.gather(
        [
            client.submit(engine_programs.work, rank, fate, workers=[at], pure=False)
            for at, rank in ranks.items()
        ]
    )


@pytest.mark.parametrize("fate", ["sleeps", slow("computes")])
def test_dask(client, tmp_path, fate):
    with opprof.dask.profile(client, record_shape=1, output=tmp_path / "dask.json") as run:
        work_on(client, fate)
    check(run.result(), fate)
    assert (opprof.load(tmp_path / "dask.json"), run.result().flags["record_shape"]) == (run.result(), 1)
    work_on(client, "is not profiled")
    left = client.run(lambda dask_worker: (opprof.profiler.result(), [*dask_worker.plugins]))
    assert sorted(calls_by(profile)["add"] for profile, _ in left.values()) == [STEPS, 2 * STEPS]
    assert not [name for _, plugins in left.values() for name in plugins if "opprof" in name]


@pytest.mark.slow
def test_dask_with_a_worker_that_is_killed_and_replaced_and_one_that_retires(client):
    def workers():
        return {
            name: (address, pid)
            for address, (name, pid) in client.run(
                lambda dask_worker: (dask_worker.name, os.getpid()), on_error="ignore"
            ).items()
        }

    before = workers()
    with opprof.dask.profile(client) as run:
        work_on(client, "is alive")
        os.kill(before[1][1], signal.SIGKILL)
        while workers().get(1, before[1]) == before[1]:
            client.wait_for_workers(2, timeout=PATIENCE_S)
        work_on(client, "is alive")
        client.retire_workers([before[0][0]], close_workers=True)
    ranks = run.result().ranks()
    assert adds(run.result()) == {0: 2 * STEPS, 2: 2 * STEPS}
    assert [(absence.rank, absence.pid) for absence in ranks.missing] == [(1, before[1][1])]


def test_dask_workers_that_are_threads_of_one_process_count_once():
    distributed = pytest.importorskip("distributed")
    options = {
        "n_workers": 2,
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with distributed.Client(set_as_default=False, **options) as client, opprof.dask.profile(client) as run:
        work_on(client, "is alive")
    assert adds(run.result()) == {0: 3 * STEPS}
