"""From a trial's times for one run to the saving in the whole program."""

from typing import NamedTuple

from opprof.trials.job import Measured, Times

# A smaller gain could be noise, or be lost again to a colder cache.
MOST_TIME_RATIO = 0.9
# For a fix that ran too seldom to show its spread.
MOST_TIME_RATIO_OF_FEW = 0.7
LEAST_WON_SHARE = 0.66
# How many times slower than in its trial a fix may be in the program, whose caches are colder.
MOST_COLD_RATIO = 3


class Usage(NamedTuple):
    """What the program spent on the code under trial."""

    time_ns: float
    calls: float
    faults: float | None  # For each run, if they were counted.
    is_exact: bool = False  # The trial's original stands for all of `time_ns`, whatever its own time.


class Saving(NamedTuple):
    saving_ns: float
    original_ns: float
    rewrite_ns: float
    once_ns: float


def saving_of(measured: Measured, usage: Usage, has_once: bool) -> Saving | None:
    """None unless the fix clearly won."""
    warm, fresh = measured.warm, measured.fresh or measured.warm
    weight = _share_of_fresh_pages(warm, fresh, usage)
    original_ns = warm.original_ns + weight * (fresh.original_ns - warm.original_ns)
    rewrite_ns = warm.rewrite_ns + weight * (fresh.rewrite_ns - warm.rewrite_ns)
    nearest = fresh if weight > 0.5 else warm
    most_ratio = MOST_TIME_RATIO if nearest.rounds >= 3 else MOST_TIME_RATIO_OF_FEW
    # Page faults that a fix avoids may only move to the next line, so it must not lose without them either.
    loses_when_warm = warm.rewrite_ns > warm.original_ns
    if rewrite_ns > most_ratio * original_ns or nearest.won_share < LEAST_WON_SHARE or loses_when_warm:
        return None
    # The copy is of one of the costlier runs.
    program_ns = usage.time_ns if usage.is_exact else min(usage.time_ns, usage.calls * original_ns)
    fixed_ns = program_ns * rewrite_ns / original_ns
    least_saving_ns = (1 - MOST_TIME_RATIO) * program_ns
    if measured.unit == 0:
        # The whole lines were tried, so their further time is this code's too. The fix may have to pay it.
        fixed_ns = min(fixed_ns + usage.time_ns - program_ns, MOST_COLD_RATIO * fixed_ns)
        program_ns = usage.time_ns
    entries = max(1, usage.calls / measured.trips) if measured.trips else 1
    once_ns = measured.import_ns + has_once * entries * measured.once_ns
    saving_ns = program_ns - fixed_ns - once_ns
    if saving_ns < least_saving_ns:
        return None
    return Saving(saving_ns, original_ns, rewrite_ns, once_ns)


def _share_of_fresh_pages(warm: Times, fresh: Times, usage: Usage) -> float:
    """Where the program was between the two, by its page faults or else by its time."""
    if usage.faults is not None:
        low, seen, high = warm.original_faults, usage.faults, fresh.original_faults
    else:
        low, seen, high = warm.original_ns, usage.time_ns / usage.calls, fresh.original_ns
    return min(1, max(0, (seen - low) / (high - low))) if high > low else 0
