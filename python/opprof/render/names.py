"""Names as tables show them: a vendor's kernel by a short form of its own."""

from collections.abc import Sequence

from opprof.model.imported import LAUNCHED_BY, is_imported_row
from opprof.model.kernel_names import short_name, short_names
from opprof.model.op import Op


def shown_name(op: Op) -> str:
    """For an op that stands alone. In a table, use `shown_names`."""
    return short_name(op.name) if _is_kernel(op) else op.name


def shown_names(ops: Sequence[Op]) -> list[str]:
    """No two kernels get the same one."""
    shorts = short_names(op.name for op in ops if _is_kernel(op))
    return [shorts.get(op.name, op.name) for op in ops]


def shown_op_names(group: Op) -> tuple[str, ...]:
    """The ops in a group, costliest first. For a kernel, those that launched it."""
    if _is_kernel(group) and (launchers := group.split(lambda record: record.labels.get(LAUNCHED_BY))):
        return tuple(str(part[0]) for part in launchers)
    shorts = short_names(record.name for record in group.records if is_imported_row(record))
    return tuple(shorts.get(name, name) for name in group.op_names)


def _is_kernel(op: Op) -> bool:
    return op.name == op.records[0].name and is_imported_row(op.records[0])
