"""`python -m opprof`."""

import os
import sys

if __name__ == "__main__":
    # As for the `opprof` script. The current folder may have a `json.py` that is not the one opprof needs.
    if sys.path[0] == os.getcwd():
        sys.path[0] = os.path.dirname(sys.executable)

    from opprof.cli import main

    # With PYTHONINSPECT, Python prints even a SystemExit of 0.
    if status := main():
        sys.exit(status)
