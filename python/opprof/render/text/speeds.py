"""The head of an engine's report: what was run, and each configuration's tokens a second."""

from opprof.analysis.configurations import MODEL, TEST, THREADS, parts_of, varying
from opprof.analysis.graphs import graph_totals
from opprof.model import units
from opprof.model.about import about_of
from opprof.model.contents import Contents
from opprof.render.text.grid import Table
from opprof.render.text.sheet import titled

MOST_ABOUT_TEXTS = 12
_POOLED = "Tokens/s is Tokens over Time; llama-bench averages its repetitions' rates."
_TITLES = {MODEL: "Model", THREADS: "Threads", TEST: "Test"}


def about_lines(contents: Contents) -> list[tuple[str, str]]:
    return [
        line for title, texts in about_of(contents).items() for line in titled(title, texts, MOST_ABOUT_TEXTS)
    ]


def token_rate(tokens_per_second: float) -> str:
    return f"{tokens_per_second:,.{1 if tokens_per_second >= 10 else 2}f}"


def speed_table(contents: Contents) -> Table | None:
    """None unless there are several speeds."""
    timed = [
        (part, totals, totals.tokens_per_second)
        for part in parts_of(contents)
        if (totals := graph_totals(part.contents)) and totals.tokens_per_second
    ]
    if len(timed) < 2:
        return None
    parts = [part for part, _, _ in timed]
    has_models = len({part.settings.get(MODEL) for part in parts}) > 1
    names = dict.fromkeys([*[MODEL] * has_models, TEST, THREADS, *varying(parts)])
    settings = {
        _TITLES.get(name, name): [part.settings.get(name, units.UNKNOWN) for part in parts]
        for name in names
        if any(name in part.settings for part in parts)
    }
    columns = {
        "Phase": [part.phase for part in parts],
        **settings,
        "Tokens": [units.count(totals.tokens) for _, totals, _ in timed],
        "Time": [units.duration(totals.timed_ns) for _, totals, _ in timed],
        "Tokens/s": [token_rate(rate) for _, _, rate in timed],
    }
    return Table(
        columns=columns,
        texts=[title for title in ("Phase", *settings) if title != "Threads"],
        required=("Phase", "Tokens/s"),
        optional=(("Tokens", "Time"),),
        never_lost={title: title + " " for title in settings},
        legend=[_POOLED] if any(totals.bench_ns for _, totals, _ in timed) else [],
    )
