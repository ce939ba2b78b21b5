"""Runs Python on a simulated GPU: launch.py cuda|rocm [arguments for Python]"""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site"))

from gpu_simulator import places
from gpu_simulator.environment import environment_for


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1] not in places.VENDORS:
        sys.exit(__doc__)
    vendor, *arguments = sys.argv[1:]
    if reason := places.why_unavailable(vendor):
        sys.exit(reason)
    os.execve(sys.executable, [sys.executable, *arguments], environment_for(vendor))


if __name__ == "__main__":
    main()
