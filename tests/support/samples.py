"""Real files from other tools. They are not ours to commit, so they are read where they lie."""

import os
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("OPPROF_SAMPLES") or Path(__file__).parents[3] / "shared" / "samples")


def sample(name):
    path = FOLDER / name
    if not path.exists():
        pytest.skip(f"the sample {name} is absent; set OPPROF_SAMPLES to the folder that holds it")
    return path
