"""Copying a line's values must not show in the program, and must give the trial the same arrays."""

import collections
import os
import runpy
import signal
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from opprof import profiler
from opprof.trials import keeping
from opprof.trials.capture import capture
from opprof.trials.worker.copies import Copy
from tried_programs import written

WATCHFUL = """
    import gc, sys, warnings, weakref
    import numpy as np

    seen = []

    class Spy:
        def __getattr__(self, name):
            seen.append(name)
            raise AttributeError(name)

        def __reduce_ex__(self, protocol):
            seen.append("pickled")

        @property
        def __class__(self):
            seen.append("class")
            return Spy

        def __bool__(self):
            return True

    def work(spy, rng):
        pairs = np.ones((200_000, 2))
        things = [pairs, spy]
        death = weakref.ref(pairs)
        for _ in range(6):
            totals = pairs.sum(axis=1) * rng.random() if things and spy else spy.missing
            seen.extend([*map(sys.getrefcount, (pairs, things, spy)), float(totals[0])])
            warnings.warn("once")
        del things
        del pairs
        seen.append(death() is None)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        work(Spy(), np.random.Generator(np.random.MT19937(1)))
    seen.extend([len(caught), gc.isenabled()])
"""


@pytest.fixture
def copying_is_free(monkeypatch):
    """Otherwise one slow copy keeps the lines after it from being copied."""
    monkeypatch.setattr(keeping, "LEAST_SHARE_OF_COPYING", 0)


@pytest.mark.usefixtures("copying_is_free")
def test_the_program_sees_nothing(tmp_path):
    path = str(written(tmp_path, WATCHFUL))
    runpy.run_path(path)
    outcomes = []
    for flag in (False, True):
        with profiler.profile(try_fixes=flag):
            seen = runpy.run_path(path)["seen"]
        kept = keeping.keeper.hand_over()
        outcomes.append((seen, sorted((op.name, op.calls) for op in profiler.result().ops)))
    assert any({"pairs", "rng"} <= it.capture.values.pickles.keys() for it in kept)
    assert outcomes[0] == outcomes[1]
    assert outcomes[1][0] == runpy.run_path(path)["seen"]


def test_what_a_signal_handler_raises_during_a_copy_reaches_the_program(tmp_path, monkeypatch):
    def interrupt(*_):
        raise TimeoutError("the program's own")

    monkeypatch.setattr(keeping, "capture", lambda *_: signal.raise_signal(signal.SIGUSR1))
    path = written(tmp_path, "import numpy as np\nfor _ in range(50):\n    np.ones((200_000, 2)).sum(axis=1)")
    before = signal.signal(signal.SIGUSR1, interrupt)
    try:
        with pytest.raises(TimeoutError, match="program's own"), profiler.profile(try_fixes=True):
            runpy.run_path(str(path))
    finally:
        signal.signal(signal.SIGUSR1, before)


@pytest.mark.usefixtures("copying_is_free")
def test_the_copies_stay_within_their_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(keeping, "MOST_BYTES", 12_000_000)
    path = written(tmp_path, "import numpy as np\na = np.ones((200_000, 2))\n" + "a.sum(axis=1)\n" * 20)
    with profiler.profile(try_fixes=True):
        runpy.run_path(str(path))
    assert 6_000_000 < sum(kept.capture.size_bytes for kept in keeping.keeper.hand_over()) <= 12_000_000


def copied(paths, **variables):
    values, memory, *_ = capture(paths, [variables], 1 << 24)
    return Copy(values, memory[:]).values(), values.unkept


@settings(max_examples=50)
@given(st.data(), hnp.arrays(hnp.scalar_dtypes(), hnp.array_shapes(min_dims=1, max_dims=4, min_side=0)))
def test_a_view_keeps_its_values_strides_and_sharing(data, base):
    view = np.asarray(base[data.draw(hnp.basic_indices(base.shape))]).T
    values, _ = copied(["view", "base"], view=view, base=base)
    assert (values["view"].dtype, values["view"].shape) == (view.dtype, view.shape)
    assert values["view"].tobytes() == view.tobytes()
    assert not view.size or values["view"].strides == view.strides
    assert np.shares_memory(values["view"], values["base"]) == np.shares_memory(view, base)
    assert not np.shares_memory(values["base"], base)


def test_attributes_are_followed_without_running_code():
    @dataclass(slots=True)
    class Slotted:
        inner: object

    pair = collections.namedtuple("Pair", "x y")(np.arange(3), 2)
    values, unkept = copied(["a.inner.x.T", "a.inner.y", "a.absent", "a"], a=Slotted(pair))
    assert (values["a.inner.x"].tolist(), values["a.inner.y"]) == ([0, 1, 2], 2)
    assert unkept == {"a.absent": "is no plain attribute", "a": "holds a Slotted, which trials do not copy"}


def test_only_functions_that_compute_are_kept():
    functions = {
        "exp": np.exp,
        "solve": np.linalg.solve,
        "rand": np.random.rand,
        "kind": np.float32,
        "f": float,
    }
    others = {
        "save": np.save,
        "os": os,
        "mine": copied,
        "wrapped": np.vectorize(abs),
        "both": [np.exp, print],
    }
    values, unkept = copied([*functions, *others], **functions, **others)
    assert values == functions
    assert unkept.keys() == others.keys()
