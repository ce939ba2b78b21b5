"""A pytest plugin that runs a library's tests repeatably, under the profiler or not, and logs each outcome.

The log has one JSON object a line and is flushed as it goes, so it names the test that crashed.
"""

import gc
import json
import random
import re
import threading
import zlib
from collections import Counter

import hypothesis
import numpy as np
import pytest
from compared_values import ComparedValues
from suite_parts import PARTS, quick_sample

WARMUP = 2
RERUN = 8
TEST_ID = pytest.StashKey[str]()


def pytest_addoption(parser):
    parser.addoption("--suite-mode", choices=("off", "on", "rerun"), default="off")
    parser.addoption("--suite-part", choices=list(PARTS), default="full")
    parser.addoption("--suite-log", required=True)
    parser.addoption("--suite-rerun-limit-s", type=float)


def pytest_configure(config):
    hypothesis.settings.register_profile(
        "repeatable",
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    hypothesis.settings.load_profile("repeatable")
    seed_global_generators("collection")
    config.pluginmanager.register(OutcomeLog(config))


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    seen = Counter()
    for item in items:
        # Some parameters print their address, and NumPy 1 calls its package `core`.
        test_id = re.sub(r"at 0x[0-9a-f]+", "at 0x", re.sub(r"^core/", "_core/", item.nodeid))
        seen[test_id] += 1
        item.stash[TEST_ID] = test_id if seen[test_id] == 1 else f"{test_id}#{seen[test_id]}"
    if cases := PARTS[config.option.suite_part].cases_per_function:
        sample = quick_sample((item.stash[TEST_ID] for item in items), cases)
        config.hook.pytest_deselected(items=[item for item in items if item.stash[TEST_ID] not in sample])
        items[:] = [item for item in items if item.stash[TEST_ID] in sample]


def seed_global_generators(name):
    """Many tests draw unseeded numbers; every mode must get the same ones."""
    seed = zlib.crc32(name.encode())
    random.seed(seed)
    np.random.seed(seed)
    np.random.bit_generator.randbits = random.Random(seed).getrandbits


def outcome_of(report):
    if hasattr(report, "wasxfail"):
        return "xpassed" if report.passed else "xfailed"
    return "error" if report.failed and report.when != "call" else report.outcome


class OutcomeLog:
    def __init__(self, config):
        self.options = config.option
        self.log = open(self.options.suite_log, "w", buffering=1)  # noqa: SIM115 (closed at unconfigure)
        self.reports = []
        package = PARTS[self.options.suite_part].package
        # NumPy's own tests compare arrays that they have not filled.
        self.values = ComparedValues(package) if package != "numpy" else None

    def write(self, event, **fields):
        self.log.write(json.dumps({"event": event, **fields}) + "\n")

    @pytest.fixture(scope="module", autouse=True)
    def profile_module(self):
        if self.options.suite_mode == "off":
            yield
            return
        from opprof import profiler

        # Through the flags, not start()'s arguments, so that limit_reruns can change them.
        self.set_reruns(self.options.suite_mode == "rerun")
        profiler.start()
        yield
        profiler.stop()
        # Those of SciPy and the others are evidence only if their own kernels were seen.
        is_numpy = PARTS[self.options.suite_part].package == "numpy"
        ops = [op for op in profiler.result().ops if is_numpy or op.library != "numpy"]
        self.write("ops", calls=sum(op.calls for op in ops), runs=sum(op.runs or 0 for op in ops))

    @pytest.fixture(autouse=True)
    def limit_reruns(self):
        limit_s = self.options.suite_rerun_limit_s
        if self.options.suite_mode != "rerun" or limit_s is None:
            yield
            return

        def end_reruns():
            self.set_reruns(False)
            self.write("limited")

        # A thread, not a signal: a handler would run Python code in the middle of the test's own.
        timer = threading.Timer(limit_s, end_reruns)
        timer.start()
        yield
        timer.cancel()
        timer.join()
        self.set_reruns(True)

    @staticmethod
    def set_reruns(enabled):
        from opprof import profiler

        profiler.flags.warmup = WARMUP if enabled else 0
        profiler.flags.rerun = RERUN if enabled else 0

    def pytest_collection_finish(self, session):
        self.write("collected", tests=[item.stash[TEST_ID] for item in session.items])
        # Tests that call the collector would otherwise walk all of pytest's items each time.
        gc.freeze()

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item):
        test_id = item.stash[TEST_ID]
        self.reports.clear()
        self.write("started", test=test_id)
        seed_global_generators(test_id)
        yield
        # Setup, call and teardown each report; any that is not a plain pass decides.
        outcomes = [outcome for outcome in map(outcome_of, self.reports) if outcome != "passed"]
        self.write(
            "finished",
            test=test_id,
            outcome="+".join(dict.fromkeys(outcomes)) or "passed",
            detail="\n".join(report.longreprtext for report in self.reports if report.failed),
            values=self.values.take() if self.values else (0, 0),
            duration_s=sum(report.duration for report in self.reports),
        )

    def pytest_unconfigure(self):
        self.log.close()
