"""Says which of a profile's libraries have memory that `record_memory` did not follow."""

from opprof.analysis.memory.rows import has_memory_report
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.processes import SELECTION, is_merged


def unfollowed_notes(contents: Contents) -> list[str]:
    is_derived = is_merged(contents) or SELECTION in contents.meta or "steady_step" in contents.meta
    if is_derived or not has_memory_report(contents):
        return []
    devices = contents.memory.devices if contents.memory else ()
    with_tensors = {usage.device for usage in devices if any(site.kind for site in usage.sites)}
    allocating_ops = {site.op for usage in devices for site in usage.sites}
    libraries, reporting, unseen_devices = set(), set(), set()
    for record in contents.records:
        libraries.add(record.library)
        if record.library == TORCH and record.bytes_out and not record.name.endswith("_"):
            unseen_devices.add(record.device)
        # A native engine may report its own. What CuPy allocates through NumPy is only its copies.
        if record.name in allocating_ops and record.library != CUPY:
            reporting.add(record.library)
    if contents.memory and contents.memory.buffers:
        reporting.update(("engine", "ggml"))
    notes = []
    if others := sorted(filter(None, libraries - reporting - {NUMPY, TORCH})):
        notes.append(
            f"The memory of {units.listed(others)} is not followed, "
            "unless it is in NumPy's arrays or PyTorch's tensors."
        )
    if unseen := sorted(filter(None, unseen_devices - with_tensors)):
        notes.append(
            f"PyTorch's tensors on {units.listed(unseen)} are not followed: no allocation of one was seen."
        )
    return notes
