"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import argparse
import gzip
import importlib.util
import json
import re
import shlex
import shutil
from pathlib import Path

import pytest

import opprof
from opprof import profiler
from opprof.cli import make_parsers
from opprof.session.flags import FLAGS
from profiling import output_of, run_python

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = {page.stem: page.read_text() for page in ROOT.glob("docs/reference/*.md")}
PARSER, COMMANDS = make_parsers()

# The packages that an example needs, by a word in it.
NEEDS = {
    "torch": "torch",
    "transformers": "transformers",
    "cupy": "cupy",
    "dask": "distributed",
    "plot_": "matplotlib",
}
# Pages whose examples are slow, each with a change that makes it less so.
SLOW_PAGES = {"slow-model.md": ("n_layer=6", "n_layer=1, n_embd=24")}
# What a page's examples take as given, beside `import opprof` and the files of `folder`.
GIVEN = {
    "ranks.md": """
import dask.array, distributed
client = distributed.Client(n_workers=1, threads_per_worker=1, dashboard_address=None)
array = dask.array.ones(1000)
"""
}
# A page whose Python is quoted from a program, which has tests of its own.
QUOTES = {"scipy.md": "examples/black_scholes_tuned.py"}
PRINTS = {
    "bandwidth.md": ["copy/threads:1"],
    "cache.md": ["CheckTimes"],
    "compare.md": ["1 old, 1 new"],
    "memory.md": ["AtPeak", "CPU 96"],
    "profile.md": ["ops ", "program.py:2"],
    "pytorch.md": ["aten::addmm", "backward"],
    "quick-start.md": ["strided", "(1000000,)", "crc32"],
    "ranks.md": ["1 with a profile"],
    "roofline.md": ["Headroom"],
}
# What `Op` has from being a tuple, and what its own properties are made with.
NOT_FOR_USERS = {"count", "index", "evaluate_roofline", "split"}

ALLOCATIONS = """tensor_id,tensor_view_src_id,tensor_view_offs,tensor_name,buffer_id,buffer_name,offset,size
0x10,(nil),0,norm-0,0x1,CPU,32,64
"""
TRACE_EVENTS = [
    {"ph": "X", "cat": category, "name": name, "pid": 0, "tid": 0, "ts": 1, "dur": 5, "args": {}}
    for category, name in (("cpu_op", "aten::mm"), ("kernel", "sgemm"))
]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def blocks_of(page, language):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [text for found, text in blocks if found == language]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


def missing_from(text, names):
    """Those that the text does not have in code spans."""
    code = " ".join(re.findall(r"`([^`\n]+)`", text))
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The files that the examples name."""
    folder = tmp_path_factory.mktemp("docs")
    (folder / "results").mkdir()
    (folder / "program.py").write_text("import numpy as np\nnp.ones(100_000) + 1")
    for command in ("bandwidth --quick --device cpu -o results/sweep.json", "run -o run.json program.py"):
        variables = {"XDG_CACHE_HOME": str(folder), "OPPROF_LIMITS": "cached"}
        done = run_python("-m", "opprof", *command.split(), cwd=folder, env=variables)
        assert done.returncode == 0, done.stderr
    for name in ("old.json", "new.json"):
        shutil.copy(folder / "run.json", folder / name)
    (folder / "allocs.csv").write_text(ALLOCATIONS)
    (folder / "trace.json.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": TRACE_EVENTS}).encode()))
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] * (page.name in SLOW_PAGES))
        for page in PAGES
        if blocks_of(page, "python") and page.name not in QUOTES
    ],
)
def test_the_python_examples_run(page, folder, tmp_path):
    source = "\n".join(blocks_of(page, "python")).replace(*SLOW_PAGES.get(page.name, ("", "")))
    for word, package in NEEDS.items():
        if word in source and importlib.util.find_spec(package) is None:
            pytest.skip(f"it needs {package}" + " and a GPU" * (package == "cupy"))
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    program = f"import opprof\n{GIVEN.get(page.name, '')}\n{source}"
    printed = output_of(program, cwd=tmp_path, env={"OPPROF_LIMITS": "results/sweep.json", "COLUMNS": "120"})
    assert [text for text in PRINTS.get(page.name, []) if text not in printed] == [], printed


@pytest.mark.parametrize(("page", "program"), QUOTES.items())
def test_quoted_code_is_in_its_program(page, program):
    lines = {line.strip() for line in (ROOT / program).read_text().splitlines()}
    quoted = "".join(blocks_of(ROOT / "docs/guides" / page, "python")).splitlines()
    assert quoted and {line.strip() for line in quoted} <= lines


def test_the_commands_shown_are_taken():
    text = "".join(block for page in PAGES for block in blocks_of(page, "") + blocks_of(page, "yaml"))
    lines = re.findall(rf"\bopprof ((?:{'|'.join(COMMANDS)})\b[^\[\n)]*)$", text, re.MULTILINE)
    assert len(lines) > 30
    for line in lines:
        PARSER.parse_args(shlex.split(line, comments=True))


@each(PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors_of(target), f"{file}#{anchor}"


def test_the_readme_leads_to_every_page():
    readme, *pages = PAGES
    assert [page.name for page in pages if f"({page.relative_to(ROOT)})" not in readme.read_text()] == []


def test_the_pages_that_the_source_names_exist():
    patterns = ("python/opprof/**/*.py", "python/opprof/**/*.js", "csrc/**/*.[ch]*", "examples/*.py")
    sources = [path for pattern in patterns for path in ROOT.glob(pattern)]
    named = {name for path in sources for name in re.findall(r"docs/[\w/-]+\.md", path.read_text())}
    assert named and [name for name in sorted(named) if not (ROOT / name).exists()] == []


def test_the_reference_has_every_name_flag_and_command():
    assert missing_from(REFERENCE["api"], [*opprof.__all__, *profiler.__all__, *FLAGS]) == []
    assert missing_from(REFERENCE["commands"], [f"opprof {name}" for name in COMMANDS]) == []


def test_the_reference_has_every_option():
    options = {
        option
        for parser in (PARSER, *COMMANDS.values())
        for action in parser._actions
        for option in action.option_strings
        if action.help != argparse.SUPPRESS and action.dest not in {"help", *FLAGS} - {"output", "hide_relay"}
    }
    assert missing_from("".join(REFERENCE.values()), sorted(options)) == []


def test_the_reference_has_every_variable():
    sources = [*ROOT.glob("python/opprof/**/*.py"), *ROOT.glob("csrc/**/*.cpp")]
    variables = {name for path in sources for name in re.findall(r'"(OPPROF_[A-Z_]+)"', path.read_text())}
    assert variables and missing_from(REFERENCE["api"], sorted(variables)) == []


@pytest.mark.parametrize(
    ("kind", "page"),
    [("Profile", "profile"), ("Op", "profile"), ("Finding", "findings"), ("Diff", "compare")],
)
def test_a_class_has_every_member_on_its_page(kind, page):
    members = {*dir(getattr(opprof, kind)), *getattr(getattr(opprof, kind), "__dataclass_fields__", ())}
    public = sorted(name for name in members - NOT_FOR_USERS if not name.startswith("_"))
    assert missing_from(REFERENCE[page], public) == []
