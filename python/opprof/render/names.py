"""Names as tables show them: a vendor's kernel by a short form of its own."""

from opprof.model.imported import is_imported_row
from opprof.model.kernel_names import short_name
from opprof.model.op import Op


def shown_name(op: Op) -> str:
    record = op.records[0]
    return short_name(op.name) if op.name == record.name and is_imported_row(record) else op.name


def shown_op_names(group: Op) -> tuple[str, ...]:
    """The ops in a group, costliest first."""
    kernels = {record.name for record in group.records if is_imported_row(record)}
    return tuple(dict.fromkeys(short_name(name) if name in kernels else name for name in group.op_names))
