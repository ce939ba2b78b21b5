"""Two-process programs for each engine, in which rank 1 is slow or is killed. Run as a script."""

import os
import signal
import sys
import time

import numpy as np

STEPS = 4
DELAY_S = 0.3

x = np.zeros(8)


def step(rank, fate, number):
    """Rank 0 adds once and rank 1 twice."""
    for _ in range(rank + 1):
        x + x
    if rank == 1 and fate == "sleeps":
        time.sleep(DELAY_S)
    if rank == 1 and fate == "computes":
        from opprof import profiler

        with profiler.op("planted", flops=1):
            time.sleep(DELAY_S)
    if rank == 1 and fate == "killed" and number == STEPS - 1:
        # By now rank 0 waits for it, inside a C call.
        time.sleep(DELAY_S)
        os.kill(os.getpid(), signal.SIGKILL)


def work(rank, fate):
    for number in range(STEPS):
        step(rank, fate, number)


def with_multiprocessing(fate, method):
    import multiprocessing

    workers = [multiprocessing.get_context(method).Process(target=work, args=(rank, fate)) for rank in (0, 1)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    x * x


def with_mpi(fate):
    from mpi4py import MPI

    world, total = MPI.COMM_WORLD, np.zeros(1)
    barrier = world.Barrier
    barrier()
    for number in range(STEPS):
        step(world.rank, fate, number)
        world.Allreduce(np.full(1, world.rank + 1.0), total)
    MPI.Request.Waitall([world.Ibarrier()])
    print(total[0], world.allreduce(world.rank + 1), flush=True)


def with_torch(fate):
    import torch
    import torch.distributed as dist

    dist.init_process_group("gloo")
    dist.barrier()
    for number in range(STEPS):
        step(dist.get_rank(), fate, number)
        dist.all_reduce(total := torch.full((1,), dist.get_rank() + 1.0))
    print(total.item(), flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    globals()[f"with_{sys.argv[1]}"](*sys.argv[2:])
