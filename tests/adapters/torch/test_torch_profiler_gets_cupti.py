"""PyTorch's real profiler, against the names by which opprof knows that it needs CUPTI."""

import pytest

torch = pytest.importorskip("torch")

from opprof import _native  # noqa: E402
from opprof.adapters.other_profilers import OtherProfilers  # noqa: E402


@pytest.fixture
def told(monkeypatch):
    """Attaches, and lists the profilers that the core is told of."""
    names, watcher = [], OtherProfilers()
    monkeypatch.setattr(_native, "set_other_profiler", names.append)
    monkeypatch.setattr(_native, "is_stopped", lambda: False)

    def attach():
        watcher.attach({"torch.autograd.profiler": torch.autograd.profiler})
        return names

    yield attach
    watcher.detach()


def test_one_that_starts_later_is_noticed_before_it_starts(told):
    names = told()
    assert names == []
    with torch.profiler.profile() as theirs:
        assert names == ["torch.profiler"]
        torch.ones(3)
    assert "aten::ones" in {event.name for event in theirs.events()}


@pytest.mark.parametrize("warmup", [0, 1])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_that_began_earlier_is_noticed_also_while_it_warms_up(told, warmup):
    with torch.profiler.profile(schedule=torch.profiler.schedule(wait=0, warmup=warmup, active=1)):
        assert told() == ["torch.profiler"]
