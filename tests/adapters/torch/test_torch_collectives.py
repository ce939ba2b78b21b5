"""Collectives and the waits for them are rows, and are never rerun."""

import pytest

torch = pytest.importorskip("torch")

from torch_models import totals  # noqa: E402

import opprof  # noqa: E402
from profiling import op_named, output_of  # noqa: E402

TWO_RANKS = """
    import os, torch, torch._dynamo, torch.distributed as dist
    from opprof import profiler
    torch.set_num_threads(1)
    child = os.fork()
    rank = int(child == 0)
    dist.init_process_group("gloo", "file://" + os.path.abspath("store"), rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    total = torch.ones(4)
    with profiler.profile(warmup=2, rerun=8):
        dist.all_reduce(total)
        model(torch.full((1, 3), float(rank))).backward()
    profiler.result().save(f"{rank}.json")
    with open(f"{rank}.txt", "w") as file:
        print(total.tolist(), model.module.weight.grad.tolist(), file=file)
    dist.barrier()
    os._exit(os.waitpid(child, 0)[1] != 0 if child else 0)
"""


@pytest.mark.skipif(not torch.distributed.is_available(), reason="needs torch.distributed")
def test_two_ranks(tmp_path):
    output_of(TWO_RANKS, cwd=tmp_path, env={"GLOO_SOCKET_IFNAME": "lo"})
    for rank in (0, 1):
        assert (tmp_path / f"{rank}.txt").read_text() == "[2.0, 2.0, 2.0, 2.0] [[0.5, 0.5, 0.5]]\n"
        profile = opprof.load(tmp_path / f"{rank}.json")
        calls = totals(profile, "calls")
        assert [calls[f"c10d::{name}"] for name in ("allreduce_", "wait", "wait_for_gradients")] == [2, 1, 1]
        started = op_named(profile, "c10d::allreduce_")
        assert (started.runs, started.once, started.bytes_in) == (2, ("unsafe",), None)
        assert op_named(profile, "c10d::wait_for_gradients").records[0].labels["phase"] == "backward"
