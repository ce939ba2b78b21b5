"""Records of a trace's kernels or copies, one for each name, device and context."""

import re

import numpy as np

from opprof.model.frozen import FrozenDict
from opprof.model.gpu_peaks import TF32
from opprof.model.imported import KERNEL, KIND, LAUNCHED_BY
from opprof.model.record import Record
from opprof.readers.gpu.durations import Durations, row_record
from opprof.readers.gpu.timed_calls import TimedCalls
from opprof.readers.traces.host_walk import HostWalk

# cuBLAS's, CUTLASS's, cuDNN's and Tensile's names for kernels that round float32 to run on matrix units.
_RUNS_AS_TF32 = re.compile(r"tf32|tensorop_s1688|nvjet_s|^Cijk_\w{9}_S_MX_")


def runs_as_tf32(kernel: str) -> bool:
    return bool(_RUNS_AS_TF32.search(kernel))


def with_tf32(dtypes: tuple[str, ...] | None) -> tuple[str, ...] | None:
    return dtypes and tuple(TF32 if dtype == "float32" else dtype for dtype in dtypes)


def records_in_context(calls: TimedCalls, walk: HostWalk, kind: str) -> list[Record]:
    numbers: dict[tuple[str, str], int] = {}
    of_row = [numbers.setdefault(key[1:3], len(numbers)) if key.kind == kind else -1 for key in calls.keys]
    names = np.array(of_row, np.int64)[calls.rows]
    chosen = names >= 0
    # An op's bytes and operations are a kernel's only if that kernel is all that the op ran.
    _, op_calls, counts = np.unique(walk.op_events[chosen], return_inverse=True, return_counts=True)
    is_alone = (counts == 1)[op_calls] & (kind == KERNEL and not calls.source.is_cut_off)
    codes = names[chosen] << 32 | walk.contexts[chosen] << 1 | is_alone
    codes, rows = np.unique(codes, return_inverse=True)
    durations = Durations()
    durations.add_many(rows, (calls.ends_ns - calls.starts_ns)[chosen])

    records, keys = [], list(numbers)
    for row, code in enumerate(codes.tolist()):
        (name, device), (call, scope, frame) = keys[code >> 32], walk.all_contexts[(code & 0xFFFFFFFF) >> 1]
        figures = {**durations.figures(row), "scope": scope, "stack": (frame,) if frame else ()}
        if call is None:
            records.append(row_record(kind, name, device, figures))
            continue
        figures |= call.amounts(figures["calls"]) if code & 1 else {}
        records.append(
            row_record(kind, name, device, figures)._replace(
                labels=FrozenDict({KIND: kind, LAUNCHED_BY: call.name}),
                dtypes=with_tf32(call.dtypes) if runs_as_tf32(name) else call.dtypes,
                shape=call.shape,
                shape_kind=call.shape_kind,
            )
        )
    return records
