"""Installs the wheels under OPPROF_CUPY_WHEELS: install_wheels.py [cuda] [rocm] [cupti12] [cupti13]"""

import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent / "site"))

from gpu_simulator import places

# NVRTC compiles the CUDA kernels for real, against the headers in nvidia-cuda-runtime.
REQUIREMENTS = {
    "cuda": [
        "cupy-cuda13x==14.2.*",
        "cuda-pathfinder==1.*",
        "nvidia-cuda-nvrtc==13.0.*",
        "nvidia-cuda-runtime==13.0.*",
    ],
    "rocm": ["cupy-rocm-7-0==14.2.*"],
    # The real CUPTI, for its headers and to load it with no device.
    "cupti12": ["nvidia-cuda-cupti-cu12==12.*"],
    "cupti13": ["nvidia-cuda-cupti==13.*"],
}


def main() -> None:
    vendors = sys.argv[1:] or list(REQUIREMENTS)
    if not set(vendors) <= set(REQUIREMENTS):
        sys.exit(__doc__)
    for vendor in vendors:
        # Without dependencies, so that no second NumPy hides the one under test.
        pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", places.wheel_folder(vendor), *REQUIREMENTS[vendor]], check=True)


if __name__ == "__main__":
    main()
