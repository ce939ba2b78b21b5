"""Tokens a second in a comparison and a subtraction of llama.cpp's profiles, with made-up times."""

import pytest
from made_runs import MS, made, printed, row, words

from opprof import diff, merge, subtract
from opprof.analysis.configurations import parts_of
from opprof.analysis.graphs import graph_totals
from opprof.model.about import about_of

NOISE = (0.99, 1, 1.01)


def graphs(phase, tokens, ms, calls=1, **labels):
    """Graphs that took `ms` in all, nine tenths of it in one node."""
    labels, time_ns = {"phase": phase, **labels}, ms * MS
    counters = {"tokens": tokens, "wall_ns": time_ns}
    return [
        row(
            "ggml_graph",
            calls,
            time_ns,
            self_ns=time_ns / 10,
            library="ggml",
            labels=labels,
            counters=counters,
        ),
        row("MUL_MAT", calls, 0.9 * time_ns, library="ggml", labels={**labels, "backend": "CPU"}),
    ]


def runs(prompt_ms, generation_ms, build="one", factors=NOISE, **labels):
    about = [["Command", "llama-cli -p hi"], ["Build", build]]
    return [
        made(
            *graphs("prompt", 500, prompt_ms * factor, **labels),
            *graphs("generation", 10, generation_ms * factor, **labels),
            meta={"about": about},
        )
        for factor in factors
    ]


def speeds(found):
    return {
        (part.phase, part.settings): (part.old_tokens_per_second, part.new_tokens_per_second)
        for part in found.parts
    }


def test_prompt_and_generation_each_have_a_speed_and_rows():
    found = diff(runs(2000, 100), runs(1000, 125, build="two"))
    assert speeds(found) == {
        ("prompt", ""): pytest.approx((250, 500), rel=1e-3),
        ("generation", ""): pytest.approx((100, 80), rel=1e-3),
    }
    assert [(part.token_time.verdict, part.rows[0].verdict) for part in found.parts] == [
        ("faster", "faster"),
        ("slower", "slower"),
    ]
    assert [change.name for change in found.rows] == ["MUL_MAT", "ggml_graph"]
    for width in (80, 160):
        text = printed(found, width)
        assert max(map(len, text.splitlines())) <= width
        assert "Build old: one new: two Command llama-cli -p hi" in words(text)
        assert "Generation 100.0 to 80.0 tokens/s, -20% (-23% to -17%): slower" in words(text)
        assert "MUL_MAT generation 1 1 90.0 ms 112 ms +22.5 ms +25%" in words(text)


def test_slower_generation_fails_the_gate_though_the_total_gains():
    found = diff(runs(2000, 100), runs(1000, 125), fail_over="10%", gates="time")
    assert [(each.row.name, round(each.change, 3)) for each in found.regressions] == [("generation", 0.25)]
    assert "generation: time for each token +25%" in words(printed(found))
    assert not diff(runs(2000, 100), runs(1000, 105), fail_over="10%").regressions


def test_one_run_a_side_gives_speeds_but_no_verdict():
    text = words(printed(diff(runs(2000, 100, factors=[1]), runs(1000, 125, factors=[1]))))
    assert "Prompt 250.0 to 500.0 tokens/s, +100% Generation 100.0 to 80.0 tokens/s, -20% Time in ops" in text


def sweep(folder, *configurations):
    return made(
        *(
            record
            for model, threads, ms in configurations
            for record in graphs(
                "generation", 10, ms, model=f"{folder}/{model}", threads=threads, test="tg10"
            )
        )
    )


def test_the_configurations_of_two_sweeps_are_paired():
    old = sweep("old", ("a", "1", 100), ("a", "2", 50), ("b", "1", 200))
    new = sweep("new", ("b", "2", 20), ("a", "2", 40), ("a", "1", 100))
    assert speeds(diff(old, new)) == {
        ("generation", "tg10, a, 1 thread"): (100, 100),
        ("generation", "tg10, a, 2 threads"): (200, 250),
        ("generation", "tg10, b, 1 thread"): (50, None),
        ("generation", "tg10, b, 2 threads"): (None, 500),
    }
    assert "tg10, b, 1 thread: 50.0 tokens/s, on the old side only" in words(printed(diff(old, new)))


def test_a_setting_that_each_side_keeps_fixed_is_what_is_compared():
    found = diff(sweep("m", ("q8", "1", 100)), sweep("m", ("q4", "1", 50)))
    assert speeds(found) == {("generation", "tg10, q8 against q4"): (100, 200)}


def test_a_profile_without_configurations_is_paired_by_phase():
    found = diff(runs(2000, 100), runs(2000, 50, model="a.gguf", threads="2", test="tg10"))
    assert speeds(found)["generation", "tg10"] == pytest.approx((100, 200), rel=1e-3)
    assert "The old side has no tests of llama-bench told apart" in " ".join(found.notes)


def test_extra_runs_leave_no_speed():
    graph, node = graphs("generation", 10, 100)
    warm = made(graph, node | {"warm_calls": 1})
    assert "tokens/s" not in printed(warm) + printed(diff(warm, warm))


def test_a_steady_step_keeps_phases_and_configurations_apart():
    def run(tokens):
        records = [graphs("prompt", 50, 70, threads="1")]
        records += [
            graphs("generation", tokens, ms * tokens, tokens, threads=n) for n, ms in (("1", 10), ("2", 5))
        ]
        return made(*(record for some in records for record in some), meta={"about": [["Build", "one"]]})

    step = subtract(run(30), run(10), steps=20).contents
    rates = {
        (p.phase, p.settings["threads"]): graph_totals(p.contents).tokens_per_second for p in parts_of(step)
    }
    assert rates == {("generation", "1"): 100, ("generation", "2"): 200}
    assert about_of(step) == {"Build": ["one"]}


def test_a_merge_lists_what_each_process_said_once():
    def run(number, build):
        command = f"python -m opprof run --quiet --output=/tmp/x/{number}/ -- chat.py -- 3"
        return made(row("add"), meta={"about": [["Command", command], ["Build", build], 7, ["Model", None]]})

    pooled = merge(run(0, "one"), run(1, "two"), run(2, "one"))
    assert about_of(pooled.contents) == {"Build": ["one", "two"], "Command": ["chat.py -- 3"]}


def generating(tokens, token_ms):
    """A PyTorch model whose one op takes 40 ms for the prompt."""
    generation = {"models": ["m"], "prompt_tokens": 8, "prefill_ns": 40 * MS}
    generation |= {"timed_tokens": tokens, "decode_ns": tokens * token_ms * MS}
    stages = (("prefill", 1, 40), ("decode", tokens, tokens * token_ms))
    return made(
        *(
            row("linear", n, ms * MS, library="torch", scope=["m"], labels={"stage": s})
            for s, n, ms in stages
        ),
        session={"thread": 1},
        threads=[{"id": 1}],
        models=[{"thread": 1, "generation": generation}],
    )


def test_a_pytorch_models_prefill_and_decoding_are_compared():
    found = diff(*([generating(20, ms * factor) for factor in NOISE] for ms in (10, 5)))
    assert speeds(found) == {("prefill", ""): (200, 200), ("decode", ""): pytest.approx((100, 200), rel=1e-3)}
    assert [time.verdict for time in found.token_times] == ["same", "faster"]
    assert "Decode 100.0 to 200.0 tokens/s" in words(printed(found)) and "linear 21 21" in words(
        printed(found)
    )


def test_a_step_of_decoding_holds_no_prefill():
    step = subtract(generating(20, 5), generating(10, 5), steps=10)
    assert [(r.labels["stage"], r.calls, r.total_ns) for r in step.records] == [("decode", 1, 5 * MS)]
    assert (
        step.notes[-1]
        == "Left out, as it holds for a whole run only: the model's steps, speeds and some findings."
    )
