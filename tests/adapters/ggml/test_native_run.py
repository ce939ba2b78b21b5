"""`opprof run -- PROGRAM` with programs that it cannot profile. None of these needs llama.cpp."""

import signal
import subprocess

import pytest

from native_programs import compile_program, opprof_command
from opprof.system.installed import GGML_PRELOAD, installed
from profiling import output_of

# Tensors as they were until late 2024: every field from `src` on lies 8 bytes later.
OLD_GGML = """
#include <stdlib.h>
void* ggml_init(void) { return malloc(1); }
void ggml_free(void* context) { free(context); }
char* ggml_new_tensor_2d(void) { return calloc(336, 1); }
char* ggml_get_name(char* tensor) { return tensor + 264; }
int ggml_graph_compute(void* graph, void* plan) { return 42; }
""" + "".join(
    f"void ggml_{name}(void) {{ abort(); }}\n"
    for name in [
        "graph_n_nodes",
        "graph_nodes",
        "op_name",
        "op_desc",
        "view_1d",
        "add",
        "get_data",
        "set_input",
        "new_graph_custom",
        "build_forward_expand",
    ]
)
USES_GGML = """
#include <stdio.h>
int ggml_graph_compute(void*, void*);
int main(void) { printf("%d %d", ggml_graph_compute(0, 0), ggml_graph_compute(0, 0)); }
"""


def built(folder, name, source, *options):
    (folder / "source.c").write_text(source)
    return compile_program(folder / "source.c", folder / name, *options)


def test_arguments_input_and_status_are_passed_on():
    script = 'printf "%s|" "$@"; cat; exit 7'
    done = opprof_command("run", "--", "sh", "-c", script, "sh", "-o", "two words", "", "--", input="typed")
    assert (done.returncode, done.stdout) == (7, "-o|two words||--|typed")
    assert "failed with status 7" in done.stderr


def test_options_reach_the_program_as_variables():
    script = "echo $PROFILER_RERUN $PROFILER_WARMUP"
    variables = {"PROFILER_RERUN": "1", "profiler_warmup": "3"}
    assert (
        opprof_command("run", "--rerun", "auto", "--", "sh", "-c", script, env=variables).stdout == "auto 3\n"
    )


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGPIPE])
def test_it_dies_of_what_the_program_died_of(number):
    done = opprof_command("run", "--", "sh", "-c", f"kill -{int(number)} $$")
    assert done.returncode == -number
    assert "killed" in done.stderr


def test_a_program_with_no_graphs_gets_a_message_and_no_table(tmp_path):
    (earlier := tmp_path / "run.json").write_text("earlier")
    done = opprof_command("run", "-o", earlier, "--", "true")
    assert done.returncode == 1
    assert "nothing was recorded" in done.stderr and "BUILD_SHARED_LIBS" in done.stderr
    assert earlier.read_text() == "earlier"


@pytest.mark.parametrize(
    ("options", "message"), [(["-static"], "is statically linked"), ([], "has ggml statically linked")]
)
def test_a_static_program_is_told_so_and_still_runs(tmp_path, options, message):
    source = '#include <stdio.h>\nint main(void) { puts("GGML_ASSERT"); }'
    done = opprof_command("run", "--", built(tmp_path, "static", source, *options))
    assert (done.returncode, done.stdout) == (1, "GGML_ASSERT\n")
    assert message in done.stderr and "-DBUILD_SHARED_LIBS=ON" in done.stderr


def test_an_unknown_layout_is_told_so_and_still_runs(tmp_path):
    library = built(tmp_path, "libggml-base.so", OLD_GGML, "-shared", "-fPIC")
    done = opprof_command("run", "--", built(tmp_path, "old", USES_GGML, library))
    assert (done.returncode, done.stdout) == (1, "42 42")
    assert done.stderr.count("layout of its tensors is not recognised. Use llama.cpp build") == 1
    assert "TotalTime" not in done.stderr and "BUILD_SHARED_LIBS" not in done.stderr


def test_each_of_two_ggmls_in_a_process_is_called_by_its_own_user(tmp_path):
    users = []
    for answer in ("1", "2"):
        library = built(tmp_path, f"libggml{answer}.so", OLD_GGML.replace("42", answer), "-shared", "-fPIC")
        users.append(str(built(tmp_path, f"user{answer}.so", USES_GGML, "-shared", "-fPIC", library)))
    source = f"import ctypes\nfor user in {users}: ctypes.CDLL(user).main()"
    assert output_of(source, env={"LD_PRELOAD": installed(GGML_PRELOAD)}) == "1 12 2"


def test_the_preloaded_library_brings_no_cxx_runtime():
    maps = subprocess.check_output(
        ["/bin/cat", "/proc/self/maps"], env={"LD_PRELOAD": installed(GGML_PRELOAD)}
    )
    assert GGML_PRELOAD.encode() in maps
    assert b"libstdc++" not in maps and b"libopprof.so" not in maps


def test_a_program_that_cannot_be_run_is_refused(tmp_path):
    (program := tmp_path / "program").write_bytes(b"\x7fELF")
    done = opprof_command("run", "--", program)
    assert (done.returncode, done.stderr) == (2, f"opprof: cannot run {program}: Permission denied.\n")


def test_llama_cpp_imported_too_early_gets_a_note():
    source = """
        import sys, types
        sys.modules["llama_cpp"] = types.ModuleType("llama_cpp")
        from opprof import profiler
        with profiler.profile():
            pass
        print(*profiler.result().notes)
    """
    assert "import it after the start" in output_of(source)
