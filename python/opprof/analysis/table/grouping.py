"""Groups records by line, shape, scope and the like, or by any label."""

import json
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from opprof.analysis.table.blocks import block_folder
from opprof.errors import UsageError
from opprof.model.contents import Contents, Thread
from opprof.model.frozen import EMPTY
from opprof.model.kernels import has_kernels, is_kernel_row, split_into_kernels
from opprof.model.record import Record, shape_text
from opprof.model.samples import Sample
from opprof.system.messages import how_to_record, printable

GROUP_KEYS = (
    *("op", "line", "shape", "scope", "block", "module"),
    *("category", "library", "function", "thread", "device"),
)


def grouped(contents: Contents, key: str) -> Contents:
    """The same records, to be viewed by `key`. No detail is lost, so the result can be grouped again."""
    valid = [*GROUP_KEYS, *label_names(contents)]
    if "kernel" not in valid and has_kernels(contents):
        valid.append("kernel")
    if key == "worker" and key not in valid and "graph_thread" in valid:
        key = "graph_thread"  # ggml's threads had that label before it was kept for processes.
    matches = [key] if key in valid else [name for name in valid if name.lower() == str(key).lower()]
    if not matches and key == "kind" and contents.memory is not None:
        raise UsageError("ops have no kind. For memory by kind, use report_memory or 'opprof allocs'.")
    if not matches and str(key).lower() == "kernel":
        raise UsageError(
            "cannot group by kernel: this profile has no GPU kernels. "
            "They are recorded on CUDA, with gpu_timer=activity."
        )
    if not matches:
        raise UsageError(f"cannot group by {key!r}; give one of {', '.join(map(printable, valid))}.")
    if matches[0] == "shape" and _shapes_were_off(contents):
        raise UsageError(
            f"cannot group by shape: this profile has no shapes. {how_to_record('record_shape')}"
        )
    return replace(contents, group_by=matches[0])


def label_names(contents: Contents) -> list[str]:
    """The labels that can be grouped by."""
    names = {label for record in contents.records for label in record.labels}
    return sorted(names.union(*(thread.labels for thread in contents.threads)).difference(GROUP_KEYS))


def records_to_group(contents: Contents, key: str | None) -> Iterable[Record]:
    """The profile's records or, to group by kernel, the kernels below them."""
    return split_into_kernels(contents.records) if key == "kernel" else contents.records


def group_namer(contents: Contents, key: str) -> Callable[[Record], str]:
    """Gives each record the name of its group."""
    names = thread_names(contents.threads)
    function_of = _function_namer(contents) if key == "function" else None
    folded = block_folder(contents.records if key == "block" else ())
    thread_labels = {thread.id: thread.labels for thread in contents.threads}

    def label(record: Record) -> str | None:
        value = record.labels.get(key)
        if value is None and record.thread is not None:
            value = thread_labels.get(record.thread, EMPTY).get(key)
        if type(value) is int:
            return str(value)
        return value if value is None or isinstance(value, str) else json.dumps(value)

    namers: dict[str, Callable[[Record], str | None]] = {
        "op": lambda r: r.name,
        "line": lambda r: r.source,
        "shape": lambda r: None if r.shape is None else shape_text(r.shape, r.shape_kind),
        "scope": lambda r: "/".join(r.scope),
        "category": lambda r: r.category,
        # A label named like one of these wins, as programs could use one before the key existed.
        "block": lambda r: label(r) or "/".join(folded(r.scope)),
        "kernel": lambda r: label(r) or (r.name if is_kernel_row(r) else None),
        "library": lambda r: label(r) or r.library,
        "function": lambda r: label(r) or (function_of(r) if function_of else None),
        "thread": lambda r: None if r.thread is None else names.get(r.thread, f"thread {r.thread}"),
        "device": lambda r: r.device,
    }
    name_of = namers.get(key, label)
    return lambda record: name_of(record) or f"(no {key})"


def thread_names(threads: tuple[Thread, ...]) -> dict[int, str]:
    """A distinct name for each thread id. Python lets threads share one."""
    uses = Counter(thread.name for thread in threads)
    # Only a thread that ran ops has a wall time. An idle namesake must not rename its rows.
    active = Counter(thread.name for thread in threads if thread.wall_ns is not None)
    return {
        thread.id: thread.name
        if thread.name and (uses if thread.wall_ns is None else active)[thread.name] == 1
        else f"{thread.name or 'thread'} {thread.id}"
        for thread in threads
    }


def _function_namer(contents: Contents) -> Callable[[Record], str | None]:
    """A function gets its file's name too where two files have one so named."""
    parts: list[Record | Sample] = [
        *contents.records,
        *(contents.samples.entries if contents.samples else ()),
    ]
    uses = Counter(name for name, _ in {(p.stack[0].function, p.stack[0].file) for p in parts if p.stack})

    def name_of(record: Record) -> str | None:
        if not record.stack or not (frame := record.stack[0]).function:
            return None
        return frame.function + (f" ({frame.package_path or frame.file})" if uses[frame.function] > 1 else "")

    return name_of


def _shapes_were_off(contents: Contents) -> bool:
    if not contents.records or contents.flags.get("record_shape"):
        return False
    return all(record.shape is None for record in contents.records)
