"""The heading's lines for a model: operations, prefill and decoding, and training steps."""

import statistics
from collections.abc import Sequence

from opprof.analysis.model_figures import Arithmetic, arithmetic_of, generation_of, steps_of
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import work_origin
from opprof.model.model_run import MODULE, Generation, Step
from opprof.model.record import HOST_DEVICE
from opprof.render.text.sheet import Sheet, titled

_MOST_STEP_ROWS = 50


def model_lines(view: View) -> list[tuple[str, str]]:
    """(title, sentence) pairs. There are none for a program with no layers and no optimiser."""
    contents, steps = view.contents, steps_of(view.contents)
    lines = []
    if steps or any(MODULE in record.labels for record in contents.records):
        lines += titled(
            "Operations", [_operations(it, work_origin(contents)) for it in arithmetic_of(contents)]
        )
    if generation := generation_of(contents):
        lines += _generation_lines(generation)
    if steps:
        lines.append(("Training steps", _steps_sentence(contents, steps)))
    return lines


def _operations(arithmetic: Arithmetic, origin: str) -> str:
    place = "" if arithmetic.device in (HOST_DEVICE, None) else f" on {arithmetic.device}"
    rate = units.op_rate(arithmetic.flops * 1e9 / arithmetic.time_ns)
    words = f"{'at least ' * arithmetic.is_partial}{units.operations(arithmetic.flops)}{place} ({origin})"
    words += f", {rate} in ops"
    if arithmetic.peak_share is None:
        return words
    return f"{words}: {units.percent(arithmetic.peak_share)}% of the {arithmetic.peak_dtype} peak"


def _generation_lines(generation: Generation) -> list[tuple[str, str]]:
    prefill = units.counted(generation.prompt_tokens, "token")
    if generation.prompts != 1:
        prefill += f" of {units.counted(generation.prompts, 'prompt')}"
    prefill += f" in {units.duration(generation.prefill_ns)}"
    if rate := generation.prefill_tokens_per_second:
        prefill += f": {_token_rate(rate)}"
    decoding = units.counted(generation.decoded_tokens, "token")
    if rate := generation.decode_tokens_per_second:
        decoding += f", {units.duration(1e9 / rate)} each: {_token_rate(rate)}"
    return [("Prefill", prefill), ("Decoding", decoding)]


def _token_rate(tokens_per_second: float) -> str:
    digits = ",.0f" if tokens_per_second >= 99.95 else ".3g"
    return f"{tokens_per_second:{digits}} tokens/s"


def _steps_sentence(contents: Contents, steps: Sequence[Step]) -> str:
    count = sum(step.count for step in steps)
    wall_ns, data_ns = sum(step.wall_ns for step in steps), sum(step.data_ns for step in steps)
    words = units.count(count)
    if (processes := sum(bool(run.steps) for run in contents.models or ())) > 1:
        words += f" in {processes:,} processes"
    if count == 1:
        words += f", of {units.duration(wall_ns)}"
    elif count == len(steps):
        times_ns = [step.wall_ns for step in steps]
        words += f", median {units.duration(statistics.median(times_ns))}"
        words += f" ({units.duration(min(times_ns))} to {units.duration(max(times_ns))})"
    else:
        words += f", {units.duration(wall_ns / count)} on average"
    if data_ns and wall_ns:
        words += f"; {units.percent(data_ns / wall_ns)}% waiting for data"
    return words


def step_sheets(contents: Contents, top: int | None) -> list[Sheet]:
    """One process's steps in order. Neighbours share a row where there are too many."""
    runs = [run.steps for run in contents.models or () if run.steps]
    most_rows = min(_MOST_STEP_ROWS, _MOST_STEP_ROWS if top is None else top)
    if len(runs) != 1 or len(runs[0]) < 2 or not most_rows:
        return []
    steps, in_row = runs[0], -(-len(runs[0]) // most_rows)
    columns: dict[str, list[str]] = {"Step": [], "Time": [], "Data": [], "%": []}
    done = 0
    for at in range(0, len(steps), in_row):
        count, wall_ns, data_ns = map(sum, zip(*steps[at : at + in_row], strict=True))
        columns["Step"].append(f"{done + 1:,}" + (f" to {done + count:,}" if count > 1 else ""))
        columns["Time"].append(units.duration(wall_ns / count))
        columns["Data"].append(units.duration(data_ns / count))
        columns["%"].append(units.percent(data_ns / wall_ns if wall_ns else None))
        done += count
    legend = ["A row of several steps has their mean."] * (done > len(columns["Step"]))
    if any(step.data_ns for step in steps):
        legend.append("Data is the wait for a DataLoader.")
    else:
        del columns["Data"], columns["%"]
    heading = [("Training steps", "each from the end of one optimiser step to the end of the next")]
    return [
        Sheet(heading=heading, columns=columns, texts=("Step",), required=("Step", "Time"), legend=legend)
    ]
