"""A pytest plugin that ends a run with the groups of tests that were skipped, and how to run them."""

from collections import Counter

# The first word that a reason holds decides its group.
GROUPS = {
    "and a gpu": "a real GPU",
    "cupy": "CuPy on the simulated GPU",
    "hip": "CuPy on the simulated GPU",
    "torch": "PyTorch",
    "llama": "llama.cpp",
    "mpi": "MPI",
    "chromium": "the page in Chromium",
    "playwright": "the page in Chromium",
    "could not import": "other optional packages",
    "sample": "other tools' files",
}
OTHER = "other reasons"
# What `.ci/run` cannot install.
ALSO_NEEDS = {
    "other tools' files": "they also need OPPROF_SAMPLES",
    "a real GPU": "they also need CuPy and the hardware",
    OTHER: "pytest -rs lists them",
}


def group_of(report):
    reason = "and a gpu" if "gpu" in getattr(report, "keywords", ()) else report.longrepr[-1].lower()
    return next((group for word, group in GROUPS.items() if word in reason), OTHER)


def summary_lines(reports):
    tests, files = Counter(), Counter()
    for report in reports:
        # A file that skips as it is imported never tells how many tests it has.
        (files if report.when == "collect" else tests)[group_of(report)] += 1
    for group, _ in (tests + files).most_common():
        counts = ((files[group], "file"), (tests[group], "test"))
        amount = " and ".join(f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts if count)
        yield f"{group}: {amount}" + (f" ({ALSO_NEEDS[group]})" if group in ALSO_NEEDS else "")
    yield "To install what they need and run them: .ci/run tools tests"


def pytest_terminal_summary(terminalreporter):
    if skipped := terminalreporter.stats.get("skipped"):
        terminalreporter.section("skipped")
        for line in summary_lines(skipped):
            terminalreporter.line(line)
