import os

import pytest
from hypothesis import HealthCheck, Phase, settings

from opprof import profiler

# Otherwise the first result would measure this machine, and write to the user's cache folder.
os.environ.setdefault("OPPROF_LIMITS", "off")

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
    # Shrinking a failure can take five minutes.
    phases=[Phase.explicit, Phase.generate],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def default_profiler(monkeypatch):
    """Each test starts with the profiler stopped and its flags at their defaults."""
    for variable in list(os.environ):
        if variable.upper().startswith(("PROFILER_", "OPPROF_OUTPUT")):
            monkeypatch.delenv(variable)
    yield
    profiler.stop()
    for name in list(vars(profiler.flags)):
        delattr(profiler.flags, name)
