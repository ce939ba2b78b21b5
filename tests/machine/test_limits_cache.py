"""When a machine is measured, and what is kept."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from types import SimpleNamespace

import pytest

from opprof import machine
from opprof.machine import store
from opprof.machine.host import this_host
from opprof.machine.plan import SweepError
from opprof.model.limits import Curve, DeviceLimits, Limits


def made(rate=1e9, sweep="quick", busy=False, **age):
    device = DeviceLimits("cpu", bandwidth=(Curve("read", ((4096, rate),)),))
    at = datetime.now(timezone.utc) - timedelta(**age)
    return Limits(this_host().identity, (device,), sweep, busy, at.isoformat(timespec="seconds"))


def cache_file():
    return Path(store.path_of(this_host().identity))


@pytest.fixture(autouse=True)
def sweeps(monkeypatch, tmp_path):
    """Stands in for the sweep, and lists what it gave."""
    given = []

    def sweep_cpu(host, plan):
        given.append(made(7e9))
        return SimpleNamespace(limits=given[-1])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("OPPROF_LIMITS", raising=False)
    monkeypatch.setattr(machine, "sweep_cpu", sweep_cpu)
    machine._warn_once.cache_clear()
    return given


def test_the_first_call_measures_and_later_ones_read_the_cache(sweeps, tmp_path):
    assert [machine.limits()] == [machine.limits(["cpu"])] == sweeps
    assert cache_file().parent == tmp_path / "cache/opprof"
    assert store.read_limits(str(cache_file())) == sweeps[0]


@pytest.mark.parametrize("setting", ["", "relative/folder"])
def test_the_folder_is_under_home_by_default(monkeypatch, tmp_path, setting):
    monkeypatch.setenv("XDG_CACHE_HOME", setting)
    monkeypatch.setenv("HOME", str(tmp_path))
    assert store.path_of("x") == str(tmp_path / ".cache/opprof/limits-x.json")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: "",
        lambda text: text[:50],
        lambda text: "[]",
        lambda text: "{}",
        lambda text: '{"limits": ' + "[" * 100_000,
        lambda text: text.replace("1000000000.0", "NaN"),
        lambda text: text.replace(this_host().identity, "another"),
        lambda text: text.replace('"measured_at": "', '"measured_at": "x'),
        lambda text: text.replace('"bandwidth"', '"other"'),
    ],
)
def test_a_damaged_or_foreign_cache_is_measured_again_and_replaced(sweeps, spoil, capsys):
    store.keep(made())
    cache_file().write_text(spoil(cache_file().read_text()))
    assert [machine.limits()] == sweeps == [store.read_limits(str(cache_file()))]
    assert capsys.readouterr().err == ""


def test_machines_that_share_a_home_have_a_file_each(monkeypatch):
    host = this_host()
    identities = {host.identity, replace(host, model="x").identity, replace(host, cpus=(0,) * 999).identity}
    monkeypatch.setattr("platform.node", lambda: "another host")
    assert len({*identities, host.identity}) == 4


def test_an_unwritable_cache_is_no_error_and_costs_one_sweep(sweeps, tmp_path, capsys):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert [machine.limits()] == [machine.limits()] == sweeps
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("kept", "is_used"),
    [
        ({"busy": True, "minutes": 9}, True),
        ({"busy": True, "minutes": 11}, False),
        ({"busy": True, "sweep": "full", "minutes": 11}, False),
        ({"sweep": "partial", "hours": 2}, False),
        ({"days": 6}, True),
        ({"days": 8}, False),
        ({"days": -8}, False),
        ({"sweep": "full", "days": 900}, True),
    ],
)
def test_only_a_full_sweep_of_a_calm_machine_lasts(sweeps, kept, is_used):
    store.keep(old := made(**kept))
    assert machine.limits() == (old if is_used else sweeps[0])


@pytest.mark.parametrize(
    ("old", "new", "replaces"),
    [
        ({}, {"sweep": "full"}, True),
        ({"sweep": "full"}, {"sweep": "full"}, True),
        ({"sweep": "full", "busy": True}, {}, True),
        ({"sweep": "full"}, {}, False),
        ({"sweep": "full"}, {"sweep": "partial"}, False),
        ({}, {"sweep": "full", "busy": True}, False),
    ],
)
def test_a_worse_sweep_does_not_replace_a_better(old, new, replaces):
    old, new = made(1e9, **old), made(2e9, **new)
    store.keep(old)
    assert store.keep(new) == replaces
    assert machine.limits() == (new if replaces else old)


def test_the_variable_or_the_caller_turns_measuring_off(monkeypatch, sweeps):
    assert machine.limits(may_measure=False) is None
    monkeypatch.setenv("OPPROF_LIMITS", "cached")
    assert machine.limits() is None
    store.keep(kept := made())
    assert machine.limits() == kept
    for setting in ("0", "off", " OFF "):
        monkeypatch.setenv("OPPROF_LIMITS", setting)
        assert machine.limits() is None
    assert sweeps == []


def test_the_variable_names_a_file(monkeypatch, sweeps, tmp_path, capsys):
    path, given = tmp_path / "Given.json", replace(made(days=99), machine="elsewhere")
    monkeypatch.setenv("OPPROF_LIMITS", str(path))
    assert machine.limits() is machine.limits() is None
    (warning,) = capsys.readouterr().err.splitlines()
    assert "Given.json: cannot read it" in warning and "OPPROF_LIMITS" in warning
    path.write_text(json.dumps({"format": "opprof", "records": [], "limits": given.to_json()}))
    assert (machine.limits(), sweeps) == (given, [])


def test_a_failed_sweep_is_a_warning(monkeypatch, capsys):
    def fail(host, plan):
        raise SweepError("there is too little free memory for a sweep.")

    monkeypatch.setattr(machine, "sweep_cpu", fail)
    assert machine.limits() is None
    assert "limits are unknown: there is too little free memory" in capsys.readouterr().err


def test_a_lock_that_is_never_given_back_is_not_waited_for_for_ever(monkeypatch, sweeps):
    with store.turn_to_sweep():
        monkeypatch.setattr(store, "LOCK_SECONDS", 0.01)
        waits = []
        with store.turn_to_sweep(lambda: waits.append(1)):
            assert [machine.limits()] == sweeps
    monkeypatch.setattr(store, "LOCK_SECONDS", 60)
    with store.turn_to_sweep(lambda: pytest.fail("the lock was not given back")):
        assert len(waits) <= 1


RANK = """
import sys
from dataclasses import replace
from opprof import machine

sweep = machine.sweep_cpu
def noted(host, plan):
    print("swept")
    return sweep(host, replace(plan, most_bytes=1 << 16))
machine.sweep_cpu = noted
print(flush=True)
sys.stdin.read()
print(machine.limits().to_json())
"""


def test_ranks_that_start_together_share_one_sweep():
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": os.environ}
    ranks = [subprocess.Popen([sys.executable, "-c", RANK], **options) for _ in range(3)]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        rank.stdin.close()
    outputs = [rank.stdout.read().splitlines() for rank in ranks]
    assert [rank.wait() for rank in ranks] == [0] * 3
    assert sorted(map(len, outputs)) == [1, 1, 2]
    assert len({lines[-1] for lines in outputs}) == 1
