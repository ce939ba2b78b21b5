"""Times mpi4py's communication, so that a rank's waiting is told apart from its work."""

import os
from types import ModuleType

from opprof import _native
from opprof.process.identity import identity

_MODULE = "mpi4py.MPI"

# In lower case. A method's capitalised form takes buffers, and its lower-case form Python objects.
_COLLECTIVES = """
    bcast gather gatherv scatter scatterv allgather allgatherv alltoall alltoallv alltoallw
    reduce allreduce reduce_scatter reduce_scatter_block scan exscan
    neighbor_allgather neighbor_allgatherv neighbor_alltoall neighbor_alltoallv neighbor_alltoallw
"""
# A call that does not block only starts the work; its time shows in the wait.
_MESSAGES = "send ssend bsend rsend recv sendrecv sendrecv_replace probe mprobe isend irecv"
_WAITS = "wait waitall waitany waitsome fence"
_CATEGORIES = {
    **dict.fromkeys(f"{_COLLECTIVES} {_MESSAGES} {_WAITS}".split(), "collective"),
    "barrier": "barrier",
}
_CLASSES = ("Comm", "Intracomm", "Topocomm", "Request", "Message", "Win")


class MpiHooks:
    def __init__(self) -> None:
        self._is_attached = False

    @staticmethod
    def cares_about(name: str) -> bool:
        return name == _MODULE

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        mpi = modules.get(_MODULE)
        if not isinstance(mpi, ModuleType) or not hasattr(mpi, "Comm"):
            return None
        self._is_attached = True
        if mpi.Is_initialized() and not mpi.Is_finalized():
            identity.learn_rank(mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size())
        _native.add_library_prefix(os.path.join(os.path.dirname(mpi.__file__ or ""), ""))
        unhooked = [
            name
            for owner in _CLASSES
            for name, method in vars(getattr(mpi, owner)).items()
            if (category := _CATEGORIES.get(name.lower())) and not _hook(method, name, category)
        ]
        if unhooked:
            return (
                f"This build of mpi4py is not recognised, so {len(unhooked)} of its methods, "
                f"such as {unhooked[0]}, are not profiled."
            )
        return None

    def detach(self) -> None:
        if self._is_attached:
            self._is_attached = False
            _native.unhook_communication()


def _hook(method: object, name: str, category: str) -> bool:
    function = method.__func__ if isinstance(method, classmethod) else method
    return _native.hook_communication(function, f"MPI.{name}", category)
