"""How an adapter describes an op to the cost models and to reruns, whichever library it belongs to.

A parameter is `name` or `name:role`. The roles are in csrc/adapters/arrays/op_spec.h, and the models in
costs/models.cpp beside it. A call is rerun only if each of its arrays is in a position that has a role, so
a wrong position costs a rerun, not the user's data, unless it gives an output the role of an input.
"""

import functools
from typing import NamedTuple

from opprof import _native


class OpKind(NamedTuple):
    category: str
    model: str
    parameters: str
    flops_per_element: float | None = None
    repeatable: bool = True
    random: bool = False
    needs_finite_input: bool = False


@functools.cache
def native_op(library: str, name: str, kind: OpKind) -> _native.OpSpec:
    return _native.op_spec(library, name, **kind._asdict())
