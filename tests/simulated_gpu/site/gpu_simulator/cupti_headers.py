"""How to compile cupti_header_check.cpp against the headers in NVIDIA's wheels."""

import re
from pathlib import Path

from gpu_simulator import places

IN_WHEEL = {12: "nvidia/cuda_cupti", 13: "nvidia/cu13"}
_RECORDS = {"KERNEL": "Kernel", "COPY": "Memcpy", "PEER_COPY": "MemcpyPtoP", "MEMSET": "Memset"}


def options_for(cuda: int, scratch: Path) -> list[str]:
    include = places.wheel_folder(f"cupti{cuda}") / IN_WHEEL[cuda] / "include"
    header = (include / "cupti_activity.h").read_text()
    options = ["-std=c++20", f"-I{places.REPOSITORY / 'csrc'}"]
    if "cuptiActivityGetEnabledKinds" in header:
        options.append("-DHAS_ENABLED_KINDS")
    for macro, kind in _RECORDS.items():
        newest = max(map(int, re.findall(rf"\}} CUpti_Activity{kind}(\d+);", header)))
        options.append(f"-D{macro}=CUpti_Activity{kind}{newest}")
    # The real one needs the compiler's headers, and CUPTI uses nothing of it.
    (scratch / "builtin_types.h").touch()
    folders = scratch, include, places.wheel_folder("cuda") / "nvidia/cu13/include"
    return [*options, *(f"-isystem{folder}" for folder in folders)]
