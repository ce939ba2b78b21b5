"""The flag `save_every`."""

import contextlib
import io
import signal
import time
from pathlib import Path

import pytest

from opprof import load, profiler
from opprof.system.threads import thread_names
from profiling import run_python
from session_helpers import PATIENCE_S, counts, opprof_run, wait_until, write_program, x


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_unfinished(profile):
    return any("save_every" in note for note in profile.notes)


def test_the_file_follows_the_run_and_the_last_save_stands(tmp_path):
    with profiler.profile(output="run.json", save_every=0.02):
        for calls in (1, 2):
            x + x
            wait_until((tmp_path / "run.json").exists)
            wait_until(lambda calls=calls: counts(load("run.json")) == {"add": calls})
        assert is_unfinished(load("run.json"))
        savers = [at for at, name in thread_names.copy().items() if name == "opprof save_every"]
        x + x
    assert savers
    wait_until(lambda: not any(Path(f"/proc/self/task/{at}").exists() for at in savers))
    assert (counts(load("run.json")), is_unfinished(load("run.json"))) == ({"add": 3}, False)


@pytest.mark.unsanitized
@pytest.mark.parametrize("order", ["{patch}; {start}", "{start}; {patch}"])
def test_a_busy_program_is_saved_though_gevent_has_patched_threading(order):
    pytest.importorskip("gevent")
    opening = order.format(
        patch="from gevent import monkey; monkey.patch_all()",
        start="from opprof import profiler\nprofiler.profile(output='run.json', save_every=0.02).__enter__()",
    )
    source = f"""{opening}
import numpy, opprof, os, time
until = time.monotonic() + {PATIENCE_S}
while not (os.path.exists("run.json") and opprof.load("run.json").ops):
    assert time.monotonic() < until
    numpy.negative(1.0)
profiler.stop()
time.sleep(0.1)
print([line.source for line in profiler.result().lines if "hub.py" in line.source])
"""
    done = run_python("-c", source)
    assert (done.returncode, done.stdout, done.stderr) == (0, "[]\n", "")


def test_a_failure_is_told_once_and_tried_again(tmp_path):
    (tmp_path / "gone").mkdir()
    # `capsys` would lose what the saving thread writes between its reading and its emptying of the buffer.
    with contextlib.redirect_stderr(io.StringIO()) as errors, profiler.profile(output="gone/run.json"):
        (tmp_path / "gone").rmdir()
        profiler.flags.save_every = 0.01
        wait_until(errors.getvalue)
        time.sleep(0.1)
        (tmp_path / "gone").mkdir()
        wait_until((tmp_path / "gone" / "run.json").exists)
    assert errors.getvalue().count("tried again") == 1


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_killed_job_and_its_killed_worker_have_profiles(tmp_path, method):
    source = f"""
        import multiprocessing, time
        def work(file):
            x * x
            import faulthandler; faulthandler.dump_traceback_later({PATIENCE_S}, exit=True)
            while not (os.path.exists(file) and '"multi' + 'ply"' in open(file).read()):
                time.sleep(0.01)
            os.kill(os.getpid(), 9)
        if __name__ == "__main__":
            worker = multiprocessing.get_context({method!r}).Process(target=work, args=["out/rank0.json"])
            worker.start()
            worker.join()
            work("out/main.json")
    """
    done = opprof_run("--save-every", "0.05", "-o", "out/", write_program(tmp_path, source))
    profile = load("out")
    assert (done.returncode, counts(profile)["multiply"], is_unfinished(profile)) == (
        -signal.SIGKILL,
        2,
        True,
    )


def test_the_option_needs_an_output(tmp_path):
    done = opprof_run("--save-every", "5", write_program(tmp_path, "print('ran')"))
    assert (done.returncode, done.stdout, "add -o" in done.stderr) == (2, "", True)


def test_saving_leaves_the_programs_own_modules_and_path_alone(tmp_path):
    (tmp_path / "queue.py").write_text("IS_OWN = True")
    source = """
    import time
    added, saves = [], set()
    while len(saves) < 4:
        x + x
        import queue
        assert queue.IS_OWN
        added.append(f"/absent/{len(added)}")
        sys.path.append(added[-1])
        time.sleep(0.001)
        if os.path.exists(sys.argv[1]):
            saves.add(os.stat(sys.argv[1]).st_mtime_ns)
    assert set(added) <= set(sys.path)
    """
    output = tmp_path / "run.json"
    done = opprof_run("--save-every", "0.1", "-o", output, write_program(tmp_path, source), output)
    assert done.returncode == 0, done.stderr
