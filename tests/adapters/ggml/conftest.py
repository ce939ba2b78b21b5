from pathlib import Path

import pytest

from gguf_models import write_model
from llama_build import ABSENT, find_llama_cpp
from native_programs import compile_program

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def llama():
    return find_llama_cpp() or pytest.skip(ABSENT)


@pytest.fixture(scope="session")
def model(llama, tmp_path_factory):
    pytest.importorskip("gguf")
    return write_model(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture(scope="session")
def completion(llama, model):
    """A prompt of 6 tokens, then 7 graphs of one token."""
    options = "-p hi -n 8 -c 256 -t 1 --seed 1 --ignore-eos --no-warmup -no-cnv --fit off"
    return [llama / "bin/llama-completion", "-m", model, *options.split()]


@pytest.fixture(scope="session")
def ggml_program(llama, tmp_path_factory):
    """Builds one of the C programs here against the real ggml."""
    folder = tmp_path_factory.mktemp("programs")
    libraries = [f"-L{llama}/lib", f"-Wl,-rpath,{llama}/lib", "-Wl,--allow-shlib-undefined"]

    def build(name, *options):
        program = folder / "".join([name, *options])
        if not program.exists():
            options = (*options, "-lggml-base", "-lggml-cpu", "-lm", "-pthread")
            compile_program(HERE / f"{name}.c", program, f"-I{llama}/include", *libraries, *options)
        return program

    return build
