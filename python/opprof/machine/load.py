"""Work on other CPUs, which takes no time from a probe but does take its memory and its last cache."""

import os
import time
from typing import NamedTuple

_BUSY_SHARE = 0.2
# The system counts CPU time in ticks, so a shorter interval is too noisy to use.
_LEAST_SECONDS = 0.5


class Usage(NamedTuple):
    """In seconds, summed over the machine's CPUs."""

    passed: float
    idle: float
    own: float


def usage() -> Usage | None:
    try:
        with open("/proc/stat") as file:
            seconds = [int(ticks) / os.sysconf("SC_CLK_TCK") for ticks in file.readline().split()[1:9]]
    except (OSError, ValueError):
        return None
    # The fourth and fifth are idle time, and waiting for a disk.
    return Usage(sum(seconds), sum(seconds[3:5]), time.process_time())


def others_were_busy(before: Usage | None, after: Usage | None) -> bool:
    if before is None or after is None:
        return False
    passed, idle, own = (late - early for early, late in zip(before, after, strict=True))
    return passed >= _LEAST_SECONDS and passed - idle - own > _BUSY_SHARE * passed
