"""Completes what was recorded of PyTorch's models with what only this process can know."""

import re
from dataclasses import replace

from opprof.analysis.model_figures import with_settled_stages
from opprof.model.contents import Contents
from opprof.model.model_run import ModelRun
from opprof.model.record import HOST_DEVICE

# The features of x86-64 and of aarch64, as Linux names them, that multiply matrices in each dtype.
_FEATURES = {
    "bfloat16": {"avx512_bf16", "amx_bf16", "bf16"},
    "float16": {"avx512_fp16", "amx_fp16", "asimdhp"},
}


def with_model_facts(contents: Contents) -> Contents:
    records = [record for record in contents.records if record.library == "torch"]
    used = {dtype for record in records if record.device == HOST_DEVICE for dtype in record.dtypes or ()}
    halves = sorted(used.intersection(_FEATURES))
    features = _cpu_features() if halves else set()
    emulated = tuple(dtype for dtype in halves if features and not features & _FEATURES[dtype])
    if contents.models or emulated:
        run = contents.models[0] if contents.models else ModelRun()
        run = replace(run, thread=contents.session.thread, emulated_dtypes=emulated)
        contents = replace(contents, models=(run,))
    return with_settled_stages(contents) if records else contents


def _cpu_features() -> set[str]:
    """Empty if they are unknown."""
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            line = next((line for line in file if re.match(r"(flags|Features)\s*:", line)), "")
    except OSError:
        return set()
    return set(line.partition(":")[2].split())
