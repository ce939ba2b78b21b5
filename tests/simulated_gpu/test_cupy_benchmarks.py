"""The benchmark for a real GPU, on a device whose times are known."""

import pytest
from gpu_simulator import places

pytestmark = pytest.mark.simulated_gpu


@pytest.mark.parametrize("case", ["add 4096", "matmul", "exp in place"])
def test_times_equal_those_of_cupys_own_benchmark(cp, gpu, monkeypatch, case):
    monkeypatch.syspath_prepend(places.REPOSITORY / "benchmarks")
    from adapters import gpu_accuracy

    gpu.set_kernel_ns(50_000)
    gpu.set_launch_ns(5_000)
    found = gpu_accuracy.compare(case, rounds=2, side=64)
    assert (found.reference_ns, found.synchronised.median) == pytest.approx((55_000, 1))
    assert found.rerun.median == pytest.approx(50_000 / 55_000, rel=0.01)
    assert [row.verdict for row in gpu_accuracy.rows_of(case, found)] == ["met", ""]
