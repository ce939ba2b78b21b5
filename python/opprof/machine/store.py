"""Keeps limits in the user's cache folder, and lets one process on a host sweep at a time."""

import contextlib
import fcntl
import json
import math
import os
import time
from collections.abc import Callable, Iterator
from datetime import datetime

from opprof.errors import ProfileFileError
from opprof.machine.host import identity_of
from opprof.model.file.checks import BadValue
from opprof.model.file.decoding import parse_json, read_bytes
from opprof.model.limits import Limits, check_limits
from opprof.system.files import cache_folder, write_atomically

# A sweep cannot detect every disturbance, such as other virtual machines, so all but a full one expire.
BUSY_LIFE_SECONDS = 10 * 60
LIFE_SECONDS = {"partial": 3600, "quick": 7 * 24 * 3600, "full": math.inf}
# Longer than a default sweep. Its holder may have been stopped.
LOCK_SECONDS = 25

# What this process measured and could not save, by path.
_unsaved: dict[str, Limits] = {}


def path_of(identity: str) -> str:
    return os.path.join(cache_folder(), f"limits-{identity}.json")


def recall(identity: str, measure: Callable[[], Limits] | None) -> Limits | None:
    """What is kept for this identity, or else what `measure` gives, which is then kept."""
    if (kept := _kept(identity)) is not None or measure is None:
        return kept
    with turn_to_sweep():
        # The process that held the lock may have saved a sweep meanwhile.
        if (kept := _kept(identity)) is None:
            kept = measure()
            with contextlib.suppress(ProfileFileError):
                keep(kept)
        return kept


def keep(limits: Limits) -> bool:
    """Saves them unless a better sweep's are kept. Raises ProfileFileError if it cannot."""
    old, path = _kept(limits.machine), path_of(limits.machine)
    if old is not None and _trust(old) > _trust(limits):
        return False
    _unsaved[path] = limits
    _make_folder()
    write_atomically(path, json.dumps({"limits": limits.to_json()}) + "\n")
    _unsaved.pop(path, None)
    return True


def read_limits(path: str) -> Limits:
    """From a cache file, a saved sweep or a saved profile."""
    try:
        section = parse_json(read_bytes(path), path).get("limits")
        if section is None:
            raise ProfileFileError(f"{path}: it holds no limits.")
        return check_limits(section)
    except BadValue as error:
        raise ProfileFileError(f"{path}: {error.inside('limits')}.") from None
    except RecursionError:
        raise ProfileFileError(f"{path}: its JSON is nested too deeply.") from None


@contextlib.contextmanager
def turn_to_sweep(on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Two sweeps at once would each measure half a machine. Where no lock can be had, it goes ahead."""
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            _make_folder()
            lock = stack.enter_context(
                open(os.path.join(cache_folder(), f"sweep-{identity_of()}.lock"), "ab")
            )
            end = time.monotonic() + LOCK_SECONDS
            while time.monotonic() < end:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    on_wait()
                    time.sleep(0.05)
                else:
                    # Closing is not enough: a child forked meanwhile would hold it on.
                    stack.callback(fcntl.flock, lock, fcntl.LOCK_UN)
                    break
        yield


def _make_folder() -> None:
    # A user with no home gets a relative "~".
    if os.path.isabs(cache_folder()):
        with contextlib.suppress(OSError):
            os.makedirs(cache_folder(), exist_ok=True)


def _kept(identity: str) -> Limits | None:
    path = path_of(identity)
    found = [_unsaved.get(path)]
    with contextlib.suppress(ProfileFileError):
        found.append(read_limits(path))
    return next((limits for limits in found if limits and _is_good(limits, identity)), None)


def _is_good(limits: Limits, identity: str) -> bool:
    if limits.machine != identity or len(limits.devices) != 1 or not limits.devices[0].bandwidth:
        return False
    try:
        age_seconds = time.time() - datetime.fromisoformat(limits.measured_at or "").timestamp()
    except (ValueError, OverflowError):
        return False
    return abs(age_seconds) < (BUSY_LIFE_SECONDS if limits.busy else LIFE_SECONDS.get(limits.sweep or "", 0))


def _trust(limits: Limits) -> tuple[bool, float]:
    points = sum(len(curve.points) for curve in limits.devices[0].bandwidth)
    return not limits.busy, math.inf if limits.sweep == "full" else points
