"""The `output` flag, the report at exit, and child processes."""

import os
import re
import signal
import subprocess
import sys

import pytest

from opprof import ProfileFileError, UsageError, load, profiler
from opprof.process.output import CLAIMS_VARIABLE
from profiling import op_named, run_python
from session_helpers import PATIENCE_S, counts, opprof_run, table_counts, write_program, x

RANK_VARIABLES = ("RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in RANK_VARIABLES:
        monkeypatch.delenv(variable, raising=False)


def saved(folder):
    """Each file's arithmetic. The pid in a name is replaced if it is that of the process that saved it."""
    found = []
    for path in folder.glob("*.json"):
        profile = load(path)
        calls = {name: count for name, count in counts(profile).items() if name != "zeros"}
        found.append((path.name.replace(str(profile.meta["pid"]), "PID"), calls))
    return sorted(found, key=str)


def run_program(folder, source, **variables):
    done = run_python(write_program(folder, source), env=variables)
    assert done.returncode == 0, done.stderr
    return done


def test_a_block_saves_at_its_end_where_it_began_even_after_an_exception(tmp_path):
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(KeyError), profiler.profile(output="run.json"):
        x + x
        os.chdir("elsewhere")
        assert saved(tmp_path) == []
        raise KeyError
    assert load(tmp_path / "run.json") == profiler.result()
    assert counts() == {"add": 1}


@pytest.mark.parametrize("variable", [None, *RANK_VARIABLES])
def test_the_pid_and_the_rank_are_filled_in(tmp_path, monkeypatch, variable):
    if variable:
        monkeypatch.setenv(variable, "3")
    with profiler.profile(output="%p-%r-%%p-%x.csv"):
        x + x
    (path,) = tmp_path.iterdir()
    assert path.name == f"{os.getpid()}-{3 if variable else 0}-%p-%x.csv"
    assert path.read_text().startswith("Name,")


@pytest.mark.parametrize(("name", "error"), [("run.txt", UsageError), ("no/run.json", ProfileFileError)])
def test_a_file_that_cannot_be_saved_is_refused_at_once(name, error):
    with pytest.raises(error, match=name), profiler.profile(output=name):
        pytest.fail("the block ran")
    with pytest.raises(error, match=name):
        profiler.flags.output = name
    assert profiler.flags.output is None


def test_many_outputs_do_not_grow_the_environment_without_end():
    sizes = []
    for step in range(600):
        profiler.flags.output = f"step-{step}.json"
        sizes.append(len(os.environb[CLAIMS_VARIABLE].split()))
    assert sizes[300] == sizes[-1]


def test_enable_profiles_from_the_import_and_reports_to_stderr_at_exit(tmp_path):
    source = "x * x\nimport opprof\nx + x\nprint('out')"
    done = run_program(tmp_path, source, PROFILER_ENABLE="1", profiler_output="run.json")
    assert (done.stdout, table_counts(done.stderr)) == ("out\n", {"add": 1})
    assert saved(tmp_path) == [("run.json", {"add": 1})]


@pytest.mark.parametrize(("variable", "value"), [("PROFILER_RERUN", "-1"), ("PROFILER_OUTPUT", "run.txt")])
def test_a_bad_variable_at_import_gives_a_message_and_no_profiling(tmp_path, variable, value):
    source = "import opprof\nx + x\nprint(opprof.profiler.result().ops)"
    done = run_program(tmp_path, source, PROFILER_ENABLE="1", **{variable: value})
    (message,) = done.stderr.splitlines()
    assert (done.stdout, value in message) == ("()\n", True)
    assert message.endswith("The program runs without the profiler.")


def test_a_folder_that_is_gone_at_exit_costs_only_the_file(tmp_path):
    (tmp_path / "gone").mkdir()
    source = "import opprof\nx + x\nos.rmdir('gone')"
    done = run_program(tmp_path, source, PROFILER_ENABLE="1", PROFILER_OUTPUT="gone/run.json")
    assert done.stderr.startswith("opprof: cannot write")
    assert table_counts(done.stderr) == {"add": 1}


@pytest.mark.parametrize("rerun", ["0", "3"])
def test_exit_while_profiling_with_daemon_threads_in_ops(tmp_path, rerun):
    source = """
        import threading
        from opprof import profiler
        large = np.ones(50_000)
        busy = threading.Semaphore(0)
        def forever(work):
            work()
            busy.release()
            while True:
                work()
        def held(_=None):
            busy.release()
            threading.Event().wait()
        def in_blocks():
            with profiler.profile(), profiler.scope("s"), profiler.op("block"):
                np.sort(large)
        profiler.start()
        x - x
        targets = [
            lambda: forever(lambda: large * large),
            lambda: forever(in_blocks),
            lambda: forever(profiler.op("own", flops=1, repeatable=True)(lambda: np.exp(large))),
            lambda: forever(lambda: np.apply_along_axis(np.cumsum, 0, large)),
            lambda: np.frompyfunc(held, 1, 1)(0),
            profiler.op("held")(held),
        ]
        for target in targets:
            threading.Thread(target=target, daemon=True).start()
            busy.acquire()
        with profiler.op("open"):
            sys.exit(7)
    """
    env = {"PROFILER_OUTPUT": "run.json", "PROFILER_RERUN": rerun}
    done = run_python(write_program(tmp_path, source), env=env)
    assert (done.returncode, done.stderr) == (7, "")
    calls = counts(load("run.json"))
    assert (calls["subtract"], "held" in calls) == (1, False)


FORKS = """
    from opprof import profiler
    x + x
    with profiler.profile(output="block.json"):
        pass
    for work in (lambda: x * x, lambda: None):
        with profiler.op("across"):
            if os.fork() == 0:
                work()
                sys.exit(0)
            assert os.wait()[1] == 0
"""


@pytest.mark.parametrize("launch", ["enable", "run"])
def test_a_forked_child_begins_empty_prints_nothing_and_saves_apart(tmp_path, launch):
    if launch == "run":
        done = opprof_run("-o", "run.json", write_program(tmp_path, FORKS))
    else:
        done = run_program(tmp_path, FORKS, PROFILER_ENABLE="1", PROFILER_OUTPUT="run.json")
    assert done.stderr.count("TotalTime") == 1
    assert saved(tmp_path) == [
        ("block.json", {"add": 1}),
        ("run.PID.json", {"multiply": 1}),
        ("run.json", {"add": 1, "across": 2}),
    ]


def test_forks_beside_a_thread_that_keeps_taking_results(tmp_path):
    source = """
        import threading
        from opprof import profiler
        def look():
            while True:
                x + x
                profiler.result()
        profiler.start(rerun=1)
        profiler.result()
        threading.Thread(target=look, daemon=True).start()
        for _ in range(10):
            if os.fork() == 0:
                x * x
                profiler.stop()
                os._exit([op.name for op in profiler.result().ops] != ["multiply"])
            print(os.wait()[1], end="", flush=True)
    """
    assert run_program(tmp_path, source).stdout == "0" * 10


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("name", ["run.json", "run.%p.json"])
def test_a_multiprocessing_worker_saves_its_own_file(tmp_path, method, name):
    source = f"""
        import multiprocessing, opprof
        def work():
            x * x
        if __name__ == "__main__":
            x + x
            worker = multiprocessing.get_context({method!r}).Process(target=work)
            worker.start()
            worker.join()
            sys.exit(worker.exitcode)
    """
    run_program(tmp_path, source, PROFILER_ENABLE="1", PROFILER_OUTPUT=name)
    # A fork server is a process too, and may save an empty profile.
    assert [entry for entry in saved(tmp_path) if entry[1]] == sorted(
        [("run.PID.json", {"multiply": 1}), (name.replace("%p", "PID"), {"add": 1})], key=str
    )


def test_a_worker_that_starts_its_own_session_saves_at_its_end(tmp_path):
    source = """
        import multiprocessing
        from opprof import profiler
        def work():
            profiler.start()
            x * x
        multiprocessing.get_context("fork").Process(target=work).start()
    """
    run_program(tmp_path, source, PROFILER_OUTPUT="run.%p.json")
    assert saved(tmp_path) == [("run.PID.json", {"multiply": 1})]


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("new/deep/", ["new/deep/rank0.json", "new/deep/rank1.json", "new/deep/rank2.json"]),
        ("run.json", ["run.json", "run.rank1.json", "run.rank2.json"]),
        ("v1.json", ["v1.json", "v1.rank0.json", "v1.rank2.json"]),
        ("run{rank}.json", ["run0.json", "run1.json", "run2.json"]),
        ("%r.json", ["0.json", "1.json", "2.json"]),
        ("run.trace.json", ["run.rank1.trace.json", "run.rank2.trace.json", "run.trace.json"]),
    ],
)
def test_ranks_never_save_over_each_other(tmp_path, monkeypatch, pattern, names):
    monkeypatch.setenv("WORLD_SIZE", "3")
    for rank in range(3):
        monkeypatch.setenv("RANK", str(rank))
        with profiler.profile(output=pattern.format(rank=rank)):
            x + x
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.json")) == names
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_a_pools_workers_take_the_blocks_flags_and_save_when_it_terminates_them(tmp_path, method):
    source = f"""
        import multiprocessing, time
        def work(_):
            x * x
            barrier.wait()
        def keep(given):
            global barrier
            barrier = given
        if __name__ == "__main__":
            from opprof import profiler
            context = multiprocessing.get_context({method!r})
            both = context.Barrier(2)
            with profiler.profile(rerun=2, output="out/"), context.Pool(2, keep, [both]) as pool:
                pool.map(work, range(6), 1)
                pool.apply_async(time.sleep, [1000])
    """
    assert run_program(tmp_path, source).stderr == ""
    assert sorted(os.listdir("out")) == ["main.json", "rank0.json", "rank1.json"]
    profile = load("out")
    assert (op_named(profile, "multiply").calls, op_named(profile, "multiply").runs) == (6, 18)
    assert profile.ranks().missing == ()
    assert ("workers" in " ".join(load("out/main.json").notes), "workers" in " ".join(profile.notes)) == (
        True,
        False,
    )


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_worker_fails_and_ends_as_it_would_have(tmp_path, method):
    source = f"""
        import multiprocessing, time
        def waits(started):
            started.set()
            time.sleep(1000)
        def fails(_):
            print(sorted(vars(multiprocessing.current_process())))
            raise KeyError("mine")
        if __name__ == "__main__":
            context = multiprocessing.get_context({method!r})
            started = context.Event()
            for target in (fails, waits):
                worker = context.Process(target=target, args=[started])
                worker.start()
                if target is waits:
                    started.wait()
                    worker.terminate()
                worker.join()
                print(worker.exitcode, sorted(vars(worker)), flush=True)
            worker.start()
    """
    program = write_program(tmp_path, source)
    plain, profiled = run_python(program), opprof_run("--quiet", "-o", "out/", program)
    errors = profiled.stderr
    if sys.version_info < (3, 11):
        # There a hook cannot take its own frame out of a traceback.
        errors = re.sub(r'  File ".*/opprof/process/workers.py".*\n.*\n', "", errors)
    assert (profiled.returncode, profiled.stdout, errors) == (1, plain.stdout, plain.stderr)
    assert len(os.listdir("out")) == 3


@pytest.mark.parametrize(
    ("library", "is_saved"), [("CDLL", True), pytest.param("PyDLL", False, marks=pytest.mark.slow)]
)
def test_a_rank_that_sits_in_a_c_call_still_dies_of_sigterm(tmp_path, library, is_saved):
    """Locking a mutex twice waits for ever, and no signal ends it. PyDLL holds the GIL meanwhile."""
    source = f"""
        import ctypes
        from opprof import profiler
        lock, mutex = ctypes.{library}(None).pthread_mutex_lock, ctypes.create_string_buffer(64)
        with profiler.profile(output="out/"):
            x + x
            lock(mutex)
            os.write(1, b"ready")
            lock(mutex)
    """
    command = [sys.executable, write_program(tmp_path, source)]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"RANK": "1", "WORLD_SIZE": "2"}
    ) as rank:
        try:
            assert rank.stdout.read(5) == b"ready"
            with pytest.raises(subprocess.TimeoutExpired):
                rank.wait(0.5)
            rank.terminate()
            assert rank.wait(PATIENCE_S) == -signal.SIGTERM
        finally:
            rank.kill()
    assert saved(tmp_path / "out") == [("rank1.json", {"add": 1})] * is_saved


def test_a_rank_that_is_terminated_while_its_block_saves_finishes_that_first(tmp_path):
    source = """
        import signal
        from opprof import profiler
        with profiler.profile(output="out/"):
            x + x
            sys.addaudithook(lambda event, _: event == "os.rename" and signal.raise_signal(signal.SIGTERM))
    """
    variables = {"RANK": "1", "WORLD_SIZE": "2", "PYTHONDONTWRITEBYTECODE": "1"}
    assert run_python(write_program(tmp_path, source), env=variables).returncode == -signal.SIGTERM
    assert saved(tmp_path / "out") == [("rank1.json", {"add": 1})]
