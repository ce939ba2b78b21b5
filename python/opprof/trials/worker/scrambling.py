"""Other values for the arrays that a statement writes in place.

Its values may have been copied after it had written them. A fix that writes nothing would then pass, and
a sort would be timed on sorted data.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from opprof.trials.capture import Values
from opprof.trials.worker import comparing
from opprof.trials.worker.copies import Copy


def scrambled(kept: Values, memory: bytes, paths: Iterable[str]) -> bytes | None:
    """`memory`, with other elements in the arrays at `paths`. None if those hold no arrays."""
    if not (paths := [path for path in paths if path in kept.pickles]):
        return None
    copy = Copy(kept, memory)
    values, random = copy.values(), np.random.default_rng(0)
    arrays = [_as_array(leaf) for path in paths for leaf in comparing.leaves(values[path])]
    arrays = [array for array in arrays if isinstance(array, np.ndarray) and array.dtype.kind in "biufc"]
    for array in arrays:
        if array.dtype.kind in "fc":
            array[~np.isfinite(array)] = 0
            half_of_largest = (np.abs(array).max(initial=0) or 1) / 2
            array /= 2
            array += half_of_largest * random.random(array.shape, np.float32)
        else:
            array[...] = random.permutation(array.ravel()).reshape(array.shape) ^ array.dtype.type(1)
    return copy.as_memory() if arrays else None


def _as_array(leaf: Any) -> Any:
    """It shares a tensor's memory."""
    if not comparing.is_tensor(leaf):
        return leaf
    import torch

    return leaf.detach().view(torch.int16 if leaf.dtype == torch.bfloat16 else leaf.dtype).numpy()
