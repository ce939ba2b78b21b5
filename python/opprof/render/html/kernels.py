"""The GPU kernels below the ops, as records of their own. Each is in the groups of its op."""

from dataclasses import replace

from opprof.analysis.table.grouping import group_namer
from opprof.model.imported import KERNEL
from opprof.model.kernel_names import short_names
from opprof.model.kernels import kernels_of, split_into_kernels
from opprof.render.html.dataset import Dimension
from opprof.render.html.op_tables import OpTables


def kernel_tables(number: int, ops: OpTables) -> OpTables | None:
    """None where the ops are the kernels, as in a vendor's file, unless it is to be grouped by kernel."""
    contents = ops.contents
    if KERNEL in ops.dataset.dimensions:
        return None
    if contents.group_by != KERNEL and not any(map(kernels_of, contents.records)):
        return None
    pairs = [(kernel, record) for record in contents.records for kernel in split_into_kernels([record])]
    launchers = {id(kernel): record for kernel, record in pairs}
    kernels = replace(contents, records=tuple(kernel for kernel, _ in pairs))

    def inherited(dimension: Dimension) -> Dimension:
        return dimension._replace(name_of=lambda kernel: dimension.name_of(launchers[id(kernel)]))

    name_of = group_namer(kernels, KERNEL)
    shorts = short_names(map(name_of, kernels.records))
    dimensions = list(map(inherited, ops.dataset.dimensions.values()))
    dimensions.append(Dimension(KERNEL, lambda kernel: shorts[name_of(kernel)]))
    return OpTables(number, kernels, ops.names.files, dimensions)
