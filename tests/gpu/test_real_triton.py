"""On a real GPU: a kernel that no op launched has a row."""

import pytest
from hardware import assert_agrees, measured_ns, reference_times
from workloads import workload

pytestmark = pytest.mark.gpu


def test_a_triton_kernel_has_a_row_and_its_time(torch_on_gpu, record_property, timer):
    pytest.importorskip("triton")
    found_ns, profile = measured_ns(workload("triton"), timer)
    assert_agrees(record_property, found_ns, reference_times("triton")["triton"], timer)
    (row,) = (
        op for op in profile.ops if ("double_in_place" if timer == "activity" else "between") in op.name
    )
    record_property("source", row.source)
    assert row.device == "cuda:0"
    assert row.source.rpartition(":")[0].endswith(("triton_kernels.py", "workloads.py"))
