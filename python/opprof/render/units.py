"""The old home of `opprof.model.units`, until its last importers have moved."""

from opprof.model.units import *  # noqa: F403
