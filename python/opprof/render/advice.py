"""The change to make for each kind of finding, in the words of each library."""

from opprof.analysis.findings.large_results import BLOCK_BYTES
from opprof.analysis.findings.sites import Lead
from opprof.analysis.findings.slow_kernels import why_no_blas
from opprof.analysis.traits import CUPY, NUMPY, TORCH
from opprof.model.record import HOST_DEVICE

_SPELLINGS = {
    NUMPY: {
        "contiguous": "np.ascontiguousarray",
        "single": ".astype(np.float32), or float() for a scalar",
        "to_float": ".astype(np.float{bits})",
        "batch": "If each turn needs the last, compile the loop, as with Numba",
    },
    CUPY: {
        "contiguous": "cupy.ascontiguousarray",
        "single": ".astype(cupy.float32), or float() for a scalar",
        "to_float": ".astype(cupy.float{bits})",
        "batch": "If each turn needs the last, use cupy.fuse or a CUDA graph",
    },
    TORCH: {
        "contiguous": ".contiguous()",
        "single": ".float()",
        "to_float": ".to(torch.float{bits})",
        "batch": "If each turn needs the last, use torch.compile",
    },
}

_CHANGES = {
    "strided": "Store the array in the order in which it is read, or copy it once with {contiguous} "
    "and reuse the copy.",
    "upcast": "If float32 is precise enough, convert the float64 operand once, with {single}.",
    "allocation": "Allocate the result once, outside the loop, and pass it as out=.",
    "overhead": "Stack the data and make one call on all of it. {batch}.",
    "object": "Convert it once to a numeric dtype, as with .astype(float), if its values fit one.",
    "power": "Multiply instead: y = x * x, then y *= x for a cube or y *= y for a fourth power. "
    "The last bit may differ.",
}

# For each reason: the cause, and the change.
NO_BLAS: dict[str | None, tuple[str, str]] = {
    "integers": (
        "BLAS has no kernel for integers or booleans",
        "Convert the operands with {to_float}, which is exact while the sums stay below 2**53.",
    ),
    "halves": ("BLAS has no kernel for half precision", "Convert the operands with {to_float}."),
    "einsum": ("it runs its own loops and not BLAS", "Pass optimize=True, or write the product with @."),
    "stacks": (
        "past two dimensions, it works out one element at a time",
        "Use @ or np.tensordot, or reshape the operand to two dimensions.",
    ),
    "gaps": ("BLAS cannot read an operand that has gaps along both axes", "Copy it with {contiguous} first."),
}


def change_for(lead: Lead) -> str:
    site = lead.sites[0]
    if lead.kind == "temporaries":
        return _for_temporaries(lead)
    if lead.kind == "transfer":
        return _for_transfer(lead)
    reason = why_no_blas(site) if lead.kind == "blas" else None
    change = _CHANGES[lead.kind] if reason is None else NO_BLAS[reason][1]
    return change.format(**_SPELLINGS[site.library]).format(bits=32 if reason == "halves" else 64)


def _for_temporaries(lead: Lead) -> str:
    site = lead.sites[0]
    if site.library == CUPY:
        return "Put it in a function under @cupy.fuse, which makes one kernel of it."
    if site.record.device != HOST_DEVICE:
        return "Put it in a function under torch.compile, which makes one kernel of it."
    fuser = "torch.compile" if site.library == TORCH else "numexpr"
    return (
        f"Work through the arrays in blocks of about {BLOCK_BYTES >> 10} KiB, which stay in the cache, "
        f"or fuse it with {fuser}."
    )


def _for_transfer(lead: Lead) -> str:
    site = lead.sites[0]
    if site.counter("to_host_bytes"):
        return "Keep the values on the device, and fetch them once after the loop."
    if site.counter("to_device_bytes"):
        return (
            "Copy the data once, before the loop. "
            "If it is new each time, copy it from pinned memory on another stream."
        )
    return "Wait once, after the loop: work on one stream runs in order."
