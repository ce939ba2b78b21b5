"""For each kind of finding, a slow program and the same with the advice followed.

Each case makes its data and returns the two. The line to be named ends in `# here`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Pair = tuple[Callable[[], object], Callable[[], object]]
CASES: dict[str, tuple[str, Callable[[], Pair]]] = {}


def case(kind: str) -> Callable[[Callable[[], Pair]], None]:
    def register(make: Callable[[], Pair]) -> None:
        CASES[make.__name__] = kind, make

    return register


def repeated(times: int, work: Callable[[], object]) -> Callable[[], None]:
    def run() -> None:
        for _ in range(times):
            work()

    return run


def values(*shape: int, dtype: type = np.float64) -> Any:
    return np.random.default_rng(0).uniform(0.5, 1.5, shape).astype(dtype)


def tensor(*shape: int) -> Any:
    import torch

    return torch.from_numpy(values(*shape, dtype=np.float32))


@case("strided")
def transposed_add() -> Pair:
    a, b = values(1024, 1024), values(1024, 1024)
    stored = np.ascontiguousarray(b.T)
    slow = repeated(10, lambda: a + b.T)  # here
    return slow, repeated(10, lambda: a + stored)


@case("strided")
def column_sum() -> Pair:
    table = values(500_000, 16)
    column = np.ascontiguousarray(table[:, 3])
    slow = repeated(30, lambda: table[:, 3].sum())  # here
    return slow, repeated(30, column.sum)


@case("upcast")
def float64_gain() -> Pair:
    signal, gain = values(500, 2000, dtype=np.float32), values(2000)

    def level(gain: Any) -> object:
        scaled = signal * gain  # here
        return np.tanh(scaled).sum()

    single = gain.astype(np.float32)
    return repeated(10, lambda: level(gain)), repeated(10, lambda: level(single))


@case("upcast")
def float64_weights() -> Pair:
    inputs, weights = values(512, 512, dtype=np.float32), values(512, 512)
    single = weights.astype(np.float32)
    slow = repeated(10, lambda: inputs @ weights)  # here
    return slow, repeated(10, lambda: inputs @ single)


@case("blas")
def integer_matmul() -> Pair:
    a = (10 * values(300, 300)).astype(np.int64)
    b = a + 1
    slow = repeated(3, lambda: a @ b)  # here
    return slow, repeated(3, lambda: (a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64))


@case("blas")
def plain_einsum() -> Pair:
    a, b = values(400, 400), values(400, 400)
    slow = repeated(3, lambda: np.einsum("ij,jk->ik", a, b))  # here
    return slow, repeated(3, lambda: np.einsum("ij,jk->ik", a, b, optimize=True))


@case("blas")
def stacked_dot() -> Pair:
    stack, weights = values(16, 64, 256), values(256, 256)
    slow = repeated(3, lambda: np.dot(stack, weights))  # here
    return slow, repeated(3, lambda: stack @ weights)


def blocked(function: Callable[..., Any], result: Any, arrays: list[Any], block: int) -> object:
    for start in range(0, len(result), block):
        result[start : start + block] = function(*(array[start : start + block] for array in arrays))
    return result


def polynomial(a: Any, b: Any, c: Any) -> Any:
    return (a * b + c * a) * (b - c) + a * c  # here


@case("temporaries")
def long_expression() -> Pair:
    arrays = [values(6_000_000) for _ in range(3)]
    fixed = repeated(3, lambda: blocked(polynomial, np.empty_like(arrays[0]), arrays, 16_384))
    return repeated(3, lambda: polynomial(*arrays)), fixed


@case("allocation")
def fresh_sum() -> Pair:
    a, b = values(5_000_000), values(5_000_000)

    def fixed() -> None:
        out = np.empty_like(a)
        for _ in range(20):
            np.add(a, b, out=out)

    slow = repeated(20, lambda: a + b)  # here
    return slow, fixed


@case("overhead")
def row_by_row() -> Pair:
    points = values(20_000, 3)

    def slow() -> object:
        return [np.sqrt(np.sum(point * point)) for point in points]  # here

    return slow, lambda: np.sqrt(np.einsum("ij,ij->i", points, points))


@case("overhead")
def element_by_element() -> Pair:
    a, b, c = values(100_000), values(100_000), values(100_000)

    def slow() -> None:
        for index in range(len(a)):
            c[index] = a[index] + b[index]  # here

    return slow, lambda: np.add(a, b, out=c)


@case("object")
def boxed_prices() -> Pair:
    prices = values(200_000)
    boxed = prices.astype(object)
    slow = repeated(5, lambda: boxed * 1.2)  # here
    return slow, repeated(5, lambda: prices * 1.2)


@case("power")
def cube() -> Pair:
    x = values(200_000)
    slow = repeated(30, lambda: x**3)  # here
    return slow, repeated(30, lambda: x * x * x)


@case("strided")
def torch_transposed_add() -> Pair:
    a, b = tensor(1024, 1024), tensor(1024, 1024)
    stored = b.T.contiguous()
    slow = repeated(10, lambda: a + b.T)  # here
    return slow, repeated(10, lambda: a + stored)


@case("upcast")
def torch_float64_gain() -> Pair:
    signal, single = tensor(500, 2000), tensor(2000)
    gain = single.double()
    slow = repeated(20, lambda: signal * gain)  # here
    return slow, repeated(20, lambda: signal * single)


@case("blas")
def torch_half_matmul() -> Pair:
    a = tensor(300, 300).half()
    slow = repeated(3, lambda: a @ a)  # here
    return slow, repeated(3, lambda: (a.float() @ a.float()).half())


@case("temporaries")
def torch_long_expression() -> Pair:
    arrays = [tensor(10_000_000) for _ in range(3)]
    fixed = repeated(3, lambda: blocked(polynomial, arrays[0].new_empty(10_000_000), arrays, 32_768))
    return repeated(3, lambda: polynomial(*arrays)), fixed


@case("allocation")
def torch_fresh_sum() -> Pair:
    import torch

    a, b = tensor(10_000_000), tensor(10_000_000)

    def fixed() -> None:
        out = torch.empty_like(a)
        for _ in range(10):
            torch.add(a, b, out=out)

    slow = repeated(10, lambda: a + b)  # here
    return slow, fixed


@case("overhead")
def torch_row_by_row() -> Pair:
    points = tensor(5_000, 3)
    rows = list(points)
    slow = repeated(1, lambda: [(row * row).sum() for row in rows])  # here
    return slow, lambda: (points * points).sum(1)


@case("power")
def torch_fourth_power() -> Pair:
    x = tensor(400_000)
    slow = repeated(30, lambda: x**4)  # here
    return slow, repeated(30, lambda: (square := x * x).mul_(square))
