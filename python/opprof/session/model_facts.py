"""Completes what was recorded of PyTorch's models with what only this process can know."""

import re
from dataclasses import replace

from opprof.analysis.model_figures import generation_of
from opprof.model.contents import Contents
from opprof.model.frozen import FrozenDict
from opprof.model.model_run import STAGE, ModelRun
from opprof.model.record import HOST_DEVICE, Record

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
    return _without_false_prefills(contents) if records else contents


def _without_false_prefills(contents: Contents) -> Contents:
    """Any pass over tokens is recorded as a prefill. It was none if its model never went on to decode."""
    generation = generation_of(contents)
    generating = set(generation.models if generation else ())
    unstaged: dict[FrozenDict, FrozenDict] = {}

    def corrected(record: Record) -> Record:
        labels = record.labels
        if STAGE not in labels or record.library != "torch" or generating.intersection(record.scope):
            return record
        if labels not in unstaged:
            unstaged[labels] = FrozenDict({name: value for name, value in labels.items() if name != STAGE})
        return record._replace(labels=unstaged[labels])

    return replace(contents, records=tuple(map(corrected, contents.records)))


def _cpu_features() -> set[str]:
    """Empty if they are unknown."""
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as file:
            line = next((line for line in file if re.match(r"(flags|Features)\s*:", line)), "")
    except OSError:
        return set()
    return set(line.partition(":")[2].split())
