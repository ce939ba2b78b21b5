"""Writes large files in the layouts of rocprofv3 and Kineto, with made-up times."""

import random
from collections.abc import Iterator
from pathlib import Path

KERNELS = [
    *(
        f"void at::native::vectorized_elementwise_kernel<4, at::native::Op{n}Functor<float>, "
        f"std::array<char*, 3ul> >(int, at::native::Op{n}Functor<float>, std::array<char*, 3ul>)"
        for n in range(60)
    ),
    *(f"Cijk_Ailk_Bljk_HHS_BH_MT{16 * n}x64x32_MI16x16x16x1_SN" for n in range(1, 39)),
    "ncclDevKernel_Generic(ncclDevComm*, unsigned long, ncclWork*)",
    "__amd_rocclr_copyBuffer",
]

DISPATCH_HEADER = (
    "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id Kernel_Name Correlation_Id "
    "Start_Timestamp End_Timestamp LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count "
    "Workgroup_Size_X Workgroup_Size_Y Workgroup_Size_Z Grid_Size_X Grid_Size_Y Grid_Size_Z"
)

EVENT = """
  {
    "ph": "X", "cat": "%s", "name": "%s", "pid": %d, "tid": %d,
    "ts": %.3f, "dur": %.3f,
    "args": {
      "External id": %d, %s
    }
  },"""
FLOW = """
  {
    "ph": "%s", "id": %d, "pid": 0, "tid": 7, "ts": %.3f,
    "cat": "ac2g", "name": "ac2g"
  },"""
INPUTS = (
    '"Record function id": 0, "Concrete Inputs": ["", ""], "Input type": ["float", "float"], '
    '"Input Strides": [[64, 1], [64, 1]], "Input Dims": [[%d, 64], [64, 64]], "Ev Idx": %d'
)
LAUNCH = (
    '"queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": %d, "registers per thread": 32, '
    '"shared memory": 0, "blocks per SM": 22.2, "warps per SM": 177.7, "grid": [2400, 1, 1], '
    '"block": [256, 1, 1], "est. achieved occupancy %%": 100'
)
FIRST_US = 4_203_669_604_595
STEP_US = 100


def write_dispatches(path: Path, rows: int) -> None:
    rng = random.Random(0)
    with open(path, "w") as file:
        file.write(",".join(f'"{column}"' for column in DISPATCH_HEADER.split()) + "\n")
        for row in range(rows):
            kernel, start_ns = rng.randrange(len(KERNELS)), (FIRST_US + row * STEP_US) * 1000
            file.write(
                f'"KERNEL_DISPATCH","Agent {row % 2}",1,1,834304,{row},{kernel},"{KERNELS[kernel]}",{row},'
                f"{start_ns},{start_ns + rng.randrange(1000, 90_000)},0,0,8,0,16,64,1,1,1024,1024,1\n"
            )


def write_trace(path: Path, size_bytes: int, *, with_kernels: bool) -> None:
    """As in Kineto's own, all CPU ops come before the first kernel."""
    step_bytes = len(next(_cpu_ops(1))) + with_kernels * len(next(_kernels(1)))
    steps = size_bytes // step_bytes
    with open(path, "w") as file:
        file.write('{"schemaVersion": 1, "traceEvents": [')
        file.writelines(_cpu_ops(steps))
        file.writelines(_kernels(steps * with_kernels))
        file.write('\n  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": ""}\n]}\n')


def _cpu_ops(steps: int) -> Iterator[str]:
    rng = random.Random(0)
    for step in range(steps):
        start_us, inputs = FIRST_US + step * STEP_US, INPUTS % (1 + step % 50, step)
        yield "".join(
            EVENT % ("cpu_op", name, 1, 1, start_us + depth, 60 - 10 * depth + rng.random(), step, inputs)
            for depth, name in enumerate(("aten::matmul", "aten::mm", "aten::resolve_conj"))
        )


def _kernels(steps: int) -> Iterator[str]:
    rng = random.Random(0)
    for step in range(1, steps + 1):
        at_us, name = FIRST_US + (step - 1) * STEP_US + 10.0, rng.choice(KERNELS)
        yield (
            EVENT % ("cuda_runtime", "cudaLaunchKernel", 1, 1, at_us, 5, step, f'"correlation": {step}')
            + FLOW % ("s", step, at_us)
            + EVENT % ("kernel", name, 0, 7, at_us + 9, 80 * rng.random(), step, LAUNCH % step)
            + FLOW % ("f", step, at_us + 9)
        )
