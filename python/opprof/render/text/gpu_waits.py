"""Why a trace's GPUs were idle: by stream, by what the host was doing, and the longest gaps."""

from collections.abc import Sequence

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.gpu_waits import BACK_TO_BACK_NS, Activity
from opprof.model.imported import GpuTime, gpu_times
from opprof.model.kernel_names import short_names
from opprof.render.text.sheet import Sheet

# Under a table of kernels, these stay short. `top=None` shows all that the profile has.
STREAMS_SHOWN, ROWS_SHOWN = 8, 5
# A GPU that is idle for less has no gaps worth a table.
LEAST_IDLE_SHARE = 0.05
_SHORT_SCOPE_CHARS = 28

_CAUSES = (
    "Host: the next kernel was not launched yet. Kernel: it was, and began within "
    f"{BACK_TO_BACK_NS // 1000} µs. Other: the rest, such as a wait for another stream."
)
_NO_LAUNCHES = (
    f"Kernel: gaps under {BACK_TO_BACK_NS // 1000} µs. Other: longer ones. The file has no launch calls, "
    "so either may be a wait for the host."
)


def gpu_wait_sheets(contents: Contents, top: int | None) -> list[Sheet]:
    gpus = [gpu for gpu in gpu_times(contents) if gpu.streams and gpu.idle_ns]
    if not gpus or top == 0:
        return []
    sheets = [_streams(gpus, None if top is None else STREAMS_SHOWN)]
    idlest = max(gpus, key=lambda gpu: gpu.idle_ns)
    for gpu in gpus if top is None else [idlest]:
        if top is None or gpu.share(gpu.idle_ns) >= LEAST_IDLE_SHARE:
            count = None if top is None else ROWS_SHOWN
            sheets += [_host(gpu, count)] if gpu.host_activity else []
            sheets.append(_gaps(gpu, count))
    return sheets


def _streams(gpus: list[GpuTime], most: int | None) -> Sheet:
    pairs = sorted(((gpu, s) for gpu in gpus for s in gpu.streams), key=lambda pair: -pair[1].busy_ns)
    streams = [stream for _, stream in pairs[:most]]
    has_host = any(stream.host_wait_ns is not None for stream in streams)
    times = {"Busy": "busy_ns", "Idle": "idle_ns", "Host": "host_wait_ns"}
    times |= {"Kernel": "kernel_wait_ns", "Other": "other_wait_ns"}
    legend = [_CAUSES if has_host else _NO_LAUNCHES]
    if left_out := len(pairs) - len(streams):
        legend.insert(0, f"{units.counted(left_out, 'more stream')} left out; --top all shows them.")
    return Sheet(
        heading=[("Idle streams", "what each waited for, between its first kernel and its last")],
        columns={
            "Stream": [f"{gpu.name}, stream {stream.stream}" for gpu, stream in pairs[:most]],
            "Count": [units.count(stream.calls) for stream in streams],
            **{
                title: [units.duration(getattr(stream, name)) for stream in streams]
                for title, name in times.items()
                if has_host or title != "Host"
            },
        },
        texts=["Stream"],
        required=["Stream", "Idle", "Host"],
        optional=[["Count"]],
        legend=legend,
    )


def _host(gpu: GpuTime, most: int | None) -> Sheet:
    activities, waited_ns = gpu.host_activity[:most], gpu.host_wait_ns or 0
    places = _places(activities)
    return Sheet(
        heading=[
            ("The host", f"what it did in the {units.duration(waited_ns)} that {gpu.name} waited for it")
        ],
        columns={
            "Doing": [activity.host_phrase for activity in activities],
            **places,
            "Time": [units.duration(activity.time_ns) for activity in activities],
            "%": [units.percent(each.time_ns / waited_ns if waited_ns else None) for each in activities],
        },
        texts=["Doing", *places],
        required=["Doing", "Time", "%"],
    )


def _gaps(gpu: GpuTime, most: int | None) -> Sheet:
    gaps = gpu.gaps[:most]
    shorts = short_names(gap.next_name for gap in gaps)
    texts = {"Before": [shorts[gap.next_name] for gap in gaps]}
    if any(gap.host for gap in gaps):
        doing = [gap.host.host_phrase if gap.host else "(not the host)" for gap in gaps]
        texts = {"Host mostly in": doing, **_places([gap.host for gap in gaps]), **texts}
    return Sheet(
        heading=[("Longest gaps", f"in which nothing ran on {gpu.name}")],
        columns={
            **texts,
            "At": [units.duration(gap.start_ns) for gap in gaps],
            "Length": [units.duration(gap.duration_ns) for gap in gaps],
        },
        texts=list(texts),
        required=[next(iter(texts)), "Length"],
        optional=[["Before"]] if len(texts) > 1 else [],
        kept_first=["At", "Scope", "FileName"],
    )


def _scope_end(scope: str) -> str:
    """Its last name says most. The one before is added if both are short."""
    names = scope.split("/")
    return both if len(both := "/".join(names[-2:])) <= _SHORT_SCOPE_CHARS else names[-1]


def _places(activities: Sequence[Activity | None]) -> dict[str, list[str]]:
    columns = {
        "Scope": [_scope_end(each.scope) if each and each.scope else "" for each in activities],
        "FileName": [(each and each.source) or "" for each in activities],
    }
    return {
        title: [cell or units.UNKNOWN for cell in cells] for title, cells in columns.items() if any(cells)
    }
