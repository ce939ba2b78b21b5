"""Pauses the garbage collector."""

import contextlib
import gc
from collections.abc import Iterator

_MANY_OBJECTS = 100_000


@contextlib.contextmanager
def collector_paused() -> Iterator[None]:
    """For building many objects that hold no cycles: collecting would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            # Freezing and thawing makes them old at once, which spares two passes over them all.
            if gc.get_count()[0] > _MANY_OBJECTS and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.enable()
