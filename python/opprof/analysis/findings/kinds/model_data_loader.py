"""A loop that waits for its `DataLoader`."""

from collections.abc import Iterator

from opprof.analysis.findings.search import LEAST_SHARE_OF_PROFILE, Search
from opprof.model import units
from opprof.model.finding import Finding
from opprof.model.model_run import Loader
from opprof.model.record import HOST_DEVICE

_LEAST_BATCHES = 8
_LEAST_SHARE_OF_LOOP = 0.25
# A batch takes about this long to come from a worker, so one that is made sooner gains nothing there.
_HANDOVER_NS = 1_000_000
# Workers take time to start, and share the cores with the loop.
_REACHED = 0.8


def find(search: Search) -> Iterator[Finding]:
    contents = search.contents
    lines: dict[str | None, list[Loader]] = {}
    for loader in (loader for run in contents.models or () for loader in run.loaders):
        lines.setdefault(loader.stack[0].source if loader.stack else None, []).append(loader)
    host = contents.limits and contents.limits.of(HOST_DEVICE)
    for source, loaders in lines.items():
        starved = [loader for loader in loaders if _is_starved(loader)]
        saving_ns = sum(map(_saving_ns, starved))
        if not starved or saving_ns < LEAST_SHARE_OF_PROFILE * (contents.session.wall_ns or 0):
            continue
        wait_ns, loop_ns = sum(it.wait_ns for it in starved), sum(it.loop_ns for it in starved)
        first = starved[0]
        evidence = (
            f"The loop waits {units.duration(wait_ns)} for its DataLoader, "
            f"{wait_ns / loop_ns:.0%} of its time, "
            + ("because the workers fall behind." if first.has_workers else "which has no workers.")
        )
        if first.has_workers:
            advice = "Raise num_workers, and keep them between epochs with persistent_workers=True."
        else:
            advice = (
                "Give it num_workers=2 or more, so that batches are made while the model runs. An "
                "IterableDataset must then split its items by get_worker_info(), or each worker repeats them."
            )
        if host and host.threads < 4:
            advice += (
                f" With {units.counted(host.threads, 'core')}, that helps most if loading waits for I/O."
            )
        library_source = first.library_frame and first.library_frame.package_source
        yield Finding("data_loader", "DataLoader", source, round(saving_ns), evidence, advice, library_source)


def _steady_wait_ns(loader: Loader) -> float:
    """The longest wait is for the workers to start, or for the first read of a file."""
    return loader.wait_ns - loader.longest_wait_ns - loader.batches * _HANDOVER_NS


def _is_starved(loader: Loader) -> bool:
    return (
        loader.batches >= _LEAST_BATCHES
        and _steady_wait_ns(loader) > _LEAST_SHARE_OF_LOOP * loader.loop_ns > 0
    )


def _saving_ns(loader: Loader) -> float:
    """With two workers, or twice as many, batches come twice as fast, and beside the rest of the loop."""
    rest_ns = max(0, loader.loop_ns - loader.wait_ns)
    making_ns = loader.loop_ns if loader.has_workers else loader.wait_ns
    return _REACHED * max(0, min(_steady_wait_ns(loader), loader.loop_ns - max(rest_ns, making_ns / 2)))
