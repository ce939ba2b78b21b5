"""Apart from the tests, since Triton reads a kernel's names from its module."""

import triton
import triton.language as tl

_BLOCK = 1024


@triton.jit
def double_in_place(pointer, count, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    inside = offsets < count
    tl.store(pointer + offsets, 2 * tl.load(pointer + offsets, mask=inside), mask=inside)


def double(tensor):
    double_in_place[(triton.cdiv(tensor.numel(), _BLOCK),)](tensor, tensor.numel(), block=_BLOCK)
    return tensor
