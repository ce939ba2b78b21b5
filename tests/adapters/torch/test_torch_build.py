"""Building the native module: once, safely, and with one clear message if it cannot be done."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from opprof import adapters  # noqa: E402
from opprof.adapters.torch.build import BuildError, built_module  # noqa: E402
from opprof.adapters.torch.hooks import TorchHooks  # noqa: E402
from profiling import output_of, profiled  # noqa: E402


@pytest.fixture(scope="module")
def built():
    return built_module(torch)


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Makes CXX a script, which gets the path of its output, and has an empty cache."""

    def install(body):
        script = tmp_path / "a compiler"
        prelude = "import sys; output = sys.argv[sys.argv.index('-o') + 1]"
        script.write_text(f"#!{sys.executable} -S\n{prelude}\n{body}\n")
        script.chmod(0o755)
        monkeypatch.setenv("CXX", str(script))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return install


@pytest.fixture
def refusal(monkeypatch, capsys):
    """The one message of a process that meets PyTorch for the first time. The program must go on."""
    monkeypatch.setitem(adapters._adapters, "torch", TorchHooks())

    def run():
        x, array = torch.ones(2), np.ones(2)
        profile = profiled(lambda: (x + x, array + array))
        assert [op.name for op in profile.ops] == ["add"]
        (message,) = (line for line in capsys.readouterr().err.splitlines() if "compiling" not in line)
        assert "the ops and layers of PyTorch" in message
        assert message.removeprefix("opprof: ") in profile.notes
        return message

    return run


def test_builds_at_the_same_time_share_one_compilation(compiler, tmp_path):
    log = tmp_path / "runs"
    compiler(
        f"import time; open({str(log)!r}, 'a').write('x'); time.sleep(0.2); open(output, 'w').write('made')"
    )
    with ThreadPoolExecutor(4) as pool:
        contents = list(pool.map(lambda _: built_module(torch).read_text(), range(4)))
    assert (contents, log.read_text()) == (["made"] * 4, "x")


def test_the_next_build_clears_up_after_one_that_was_killed(compiler, tmp_path):
    compiler("import os; open(output, 'w').write('half'); os.kill(os.getppid(), 9)")
    build = "import torch; from opprof.adapters.torch.build import built_module; built_module(torch)"
    assert subprocess.run([sys.executable, "-c", build], capture_output=True).returncode == -9
    assert [path.read_text() for path in tmp_path.glob("opprof/*/*.so")] == ["half"]
    compiler("open(output, 'w').write('made')")
    built_module(torch)
    assert [path.read_text() for path in tmp_path.glob("opprof/**/*.so")] == ["made"]


def test_each_version_has_its_own_build(compiler, monkeypatch):
    compiler("open(output, 'w')")
    first = built_module(torch)
    monkeypatch.setattr(torch.version, "git_version", "another")
    assert built_module(torch) != first


def test_a_cache_that_cannot_be_written_costs_only_time(compiler, tmp_path, capsys):
    compiler("open(output, 'w').write('made')")
    (tmp_path / "opprof").write_text("a file in the folder's place")
    assert built_module(torch).read_text() == "made"
    assert "XDG_CACHE_HOME" in capsys.readouterr().err


def test_no_compiler(compiler, refusal, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.setenv("PATH", "")
    assert "needs a C++20 compiler, and there is none" in refusal()


def test_a_failed_build_leaves_a_log_and_no_module(compiler, refusal, tmp_path):
    compiler("open(output, 'w').write('half'); sys.exit('the cause')")
    message = refusal()
    (log,) = tmp_path.glob("opprof/*.log")
    assert str(log) in message
    assert "the cause" in log.read_text()
    assert list(tmp_path.glob("opprof/**/*.so")) == []


@pytest.mark.parametrize("version", ["2.5.1", "3.0.0a0+git1", "unknown"])
def test_an_unsupported_version(refusal, monkeypatch, version):
    monkeypatch.setattr(torch, "__version__", version)
    assert f"PyTorch {version} are left out" in refusal()


def test_ctrl_c_during_the_first_build_leaves_torch_importable(built, compiler):
    """The first run of the compiler interrupts its parent. The second copies a finished module."""
    compiler(f"""
import os, shutil, signal, time
mark = os.path.join(os.environ["XDG_CACHE_HOME"], "interrupted")
if not os.path.exists(mark):
    open(mark, "w").close()
    os.kill(os.getppid(), signal.SIGINT)
    time.sleep(60)
shutil.copy({str(built)!r}, output)""")
    printed = output_of("""
        import signal, sys
        from opprof import profiler
        signal.signal(signal.SIGINT, signal.default_int_handler)
        finders = list(sys.meta_path)
        try:
            with profiler.profile():
                import torch
        except KeyboardInterrupt:
            print("interrupted")
        import torch
        print(torch.nn.Identity()(torch.ones(2)).sum().item(), torch.__spec__.origin == torch.__file__)
        with profiler.profile():
            torch.ones(2).neg()
        print("aten::neg" in [op.name for op in profiler.result().ops], sys.meta_path == finders)
    """)
    assert printed.split() == ["interrupted", "2.0", "True", "True", "True"]


def test_headers_beside_the_libraries_are_found_as_conda_forge_has_them(compiler, tmp_path, monkeypatch):
    compiler("open(output, 'w').write(sys.argv[sys.argv.index('-isystem') + 1])")
    prefix = tmp_path.resolve() / "conda"
    package = prefix / "lib/site-packages/torch"
    for folder in (package / "lib", package / "include", prefix / "include/ATen"):
        folder.mkdir(parents=True)
    (package / "lib/libc10.so").symlink_to(prefix / "lib/libc10.so")
    monkeypatch.setattr(torch, "__file__", str(package / "__init__.py"))
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    with pytest.raises(BuildError, match="headers are not in"):
        built_module(torch)
    (prefix / "include/ATen/record_function.h").touch()
    assert built_module(torch).read_text() == str(prefix / "include")
