"""How much of a real model's time a profile accounts for."""

from adapters.torch_workloads import GENERATIONS, TRAINING_STEPS, Run, int8_encoder, lstm_step
from harness import Row, figure_row

from opprof import _native, profiler

TARGET_MODELLED = 0.95
TARGET_PLACED = 0.99


def share_row(measure: str, share: float, target: float) -> Row:
    return figure_row(measure, share, ".1%", at_least=target)


def share_rows(name: str, run: Run) -> list[Row]:
    run()
    with profiler.profile():
        run()
    profile = profiler.result()
    ops_ns = sum(record.program_ns for record in profile.records)
    modelled_ns = sum(record.program_ns for record in profile.records if _native.aten_has_model(record.name))
    placed_ns = sum(line.time_ns for line in profile.lines)
    return [
        Row(f"{name}: wall time in ops", f"{ops_ns / profile.wall_ns:.1%}"),
        share_row(f"{name}: ops' time with a cost model", modelled_ns / ops_ns, TARGET_MODELLED),
        share_row(f"{name}: wall time with a kind and a line", placed_ns / profile.wall_ns, TARGET_PLACED),
    ]


def measure(effort: float) -> list[Row]:
    workloads = {
        **{f"{name}, generate()": make for name, make in GENERATIONS.items()},
        **{f"{name}, a step": make for name, make in TRAINING_STEPS.items()},
        "BERT in int8": int8_encoder,
        "LSTM, a step": lstm_step,
    }
    return [row for name, make in workloads.items() for row in share_rows(name, make())]
