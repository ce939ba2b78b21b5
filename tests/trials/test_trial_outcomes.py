"""What comes of a fix: each kind of statement, each place for a setup, and each way to fail."""

from unittest import mock

import pytest

import opprof
from opprof.cli import main
from opprof.model.rewrite import Experiment
from tried_programs import fix, relative_error, tried, written

WINNERS = """
    import numpy as np

    rng = np.random.default_rng(0)
    pairs = rng.random((100_000, 2))
    table = np.arange(400_000).astype(">i8")
    chunk = rng.random(2_000)
    a = rng.random((300, 300))

    def mine(x):
        calls.append(1)
        return 1.0

    class Model:
        def __init__(self):
            self.pairs = pairs

        def step(self):
            self.totals = self.pairs.sum(axis=1)  # attribute

    def summed(rows):
        return rows.sum(axis=1)  # returned

    calls, model = [], Model()
    for _ in range(5):
        plain = pairs.sum(axis=1)  # plain
        annotated: Model = pairs.sum(axis=1)  # annotated
        model.step()
        returned = summed(pairs)
        part = mine(pairs) + pairs.sum(axis=1)  # part
        if pairs.sum(axis=1)[0] > 0:  # header
            header = 1
        rounded = (a @ a @ a) @ chunk[:300]  # rounded
        padded = np.fft.rfft(pairs[:20_011, 0])  # padded
    attribute = model.totals

    hoisted = []
    for key in range(100):
        hoisted.append(np.searchsorted(table, key))  # hoisted

    grown = np.empty(0)
    for step in range(300):
        grown = np.append(grown, chunk + step)  # grown

    def product():
        square = a @ a  # chain
        y = square @ chunk[:300]
        return y

    for _ in range(5):
        chain = product()

    def look_up(keys):
        for key in range(60):
            found = np.searchsorted(keys, key)  # each_call
        return found

    each_call = [look_up(keys) for keys in [(table + shift).astype(">i8") for shift in range(6)]]
"""
COLUMNS = "{0}[:, 0] + {0}[:, 1]".format
WINNING_FIXES = {
    "plain": [
        fix("plain = pairs[:, 0]"),
        fix("plain = pairs.no_such_method()"),
        fix(f"plain = {COLUMNS('pairs')}", advice="Add the columns."),
        fix("plain = pairs[:9, 0]", changes="meaning"),
    ],
    "annotated": [fix(f"annotated: Model = {COLUMNS('pairs')}")],
    "attribute": [fix(f"self.totals = {COLUMNS('self.pairs')}")],
    "returned": [fix(f"return {COLUMNS('rows')}")],
    "part": [fix(f"part = mine(pairs) + ({COLUMNS('pairs')})")],
    "header": [fix(f"if ({COLUMNS('pairs')})[0] > 0:")],
    "rounded": [fix("rounded = a @ (a @ (a @ chunk[:300]))")],
    "padded": [fix("padded = np.fft.rfft(pairs[:20_011, 0], 20_480)", changes="meaning")],
    "hoisted": [
        fix(
            "hoisted.append(searchsorted(native, key))",
            once="from numpy import searchsorted\nnative = table.astype(int)",
        )
    ],
    "grown": [
        fix("parts.append(chunk + step)", once="parts = [grown]", after="grown = np.concatenate(parts)")
    ],
    "each_call": [fix("found = np.searchsorted(native, key)", once="native = keys.astype(int)")],
    "chain": [fix("y = a @ (a @ chunk[:300])", lines=2)],
}


@pytest.fixture(scope="module")
def winners(tmp_path_factory):
    return tried(tmp_path_factory.mktemp("winners"), WINNERS, WINNING_FIXES)


@pytest.mark.parametrize("kind", [kind for kind in WINNING_FIXES if kind != "padded"])
def test_a_pasted_fix_gives_the_result_within_its_error(winners, kind):
    finding = winners.findings[kind]
    assert finding.measured, finding.message
    error = relative_error(winners.variables[kind], winners.pasted(kind)[kind])
    assert error <= finding.max_error * (1 + 1e-9)
    assert (finding.max_error > 0) == (kind in ("rounded", "chain"))


def test_the_right_candidate_is_chosen_over_wrong_and_faster_ones(winners):
    finding = winners.findings["plain"]
    assert finding.code == "plain = pairs[:, 0] + pairs[:, 1]"
    assert finding.message.startswith("Evidence. Add the columns. This gave the same bits, ")


def test_a_change_of_meaning_is_said_and_has_no_error(winners):
    finding = winners.findings["padded"]
    assert (finding.measured, finding.max_error) == (True, None)
    assert "gives another result" in finding.message


def test_a_setup_goes_before_the_loop_and_is_charged_once(winners):
    trial = winners.trials["hoisted"]
    assert trial.code.split("\n") == [
        "from numpy import searchsorted",
        "# before the loop at line 38:",
        "native = table.astype(int)",
        "# in place of line 39:",
        "hoisted.append(searchsorted(native, key))",
    ]
    assert 0 < trial.once_ns < 30 * trial.original_ns


def test_no_saving_is_more_than_its_lines_took(winners):
    for trial in winners.trials.values():
        assert 0 < trial.saving_ns < trial.program_ns


def test_the_users_function_is_not_called_again(winners):
    assert len(winners.variables["calls"]) == 5


def test_measured_findings_are_saved_and_need_no_source(winners, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    winners.profile.save(tmp_path / "run.json")
    loaded = opprof.load(tmp_path / "run.json").findings()
    assert {it.kind: it for it in loaded if it.measured} == winners.findings
    assert main(["findings", str(tmp_path / "run.json")]) == 0
    printed = capsys.readouterr().out
    assert ", measured  plain at " in printed
    assert "  plain = pairs[:, 0] + pairs[:, 1]\n" in printed


def test_a_merge_saves_in_proportion(winners):
    twice = {it.kind: it for it in opprof.merge([winners.profile, winners.profile]).findings() if it.measured}
    assert twice["plain"].saving_ns == pytest.approx(2 * winners.findings["plain"].saving_ns)


LOSERS = """
    import numpy as np

    pairs = np.random.default_rng(0).random((100_000, 2))
    table = np.arange(400_000).astype(">i8")
    other = table.copy()
    boxed = np.array([1, None])

    def sum(x):
        return x

    def spoil():
        other[0] -= 1

    class Lazy:
        @property
        def pairs(self):
            return pairs

    lazy = Lazy()
    for step in range(5):
        y = pairs[:, 0] + np.sin(pairs[:, 1])  # slower
        y = pairs.sum(axis=1)  # wrong
        y = pairs.sum(axis=1)  # narrower
        y = pairs.sum(axis=1)  # overwrites
        y = pairs.sum(axis=1)  # raises
        y = pairs.sum(axis=1)  # crashes
        y = pairs.sum(axis=1)  # survivor
        y = pairs.sum(axis=1)  # greedy
        y = sum(pairs).sum(axis=1)  # function
        y = lazy.pairs.sum(axis=1)  # property
        y = (pairs * len(boxed)).sum(axis=1)  # objects
        y = pairs.sum(axis=1)  # no_code
        np.save(__file__ + str(step), pairs.sum(axis=1))  # file
        both = pairs.sum(axis=1)  # dropped
        y = both * 1
    first = both[0]
    for key in range(50):
        table[0] -= 1
        y = np.searchsorted(table, key)  # seen_changing
    for key in range(200):
        spoil()
        y = np.searchsorted(other, key)  # changing_unseen
    head = table[:1]
    for key in range(200):
        head -= 1
        y = np.searchsorted(table, key)  # aliased
"""
CRASH = "y = np.lib.stride_tricks.as_strided(pairs, (9999,), (1 << 36,)).sum()"
GOOD = f"y = {COLUMNS('pairs')}"
LOSING_FIXES = {
    "slower": [fix("y = pairs[:, 0] + [np.sin(pairs[:, 1]) for _ in range(4)][0]")],
    "wrong": [fix(f"{GOOD} * 1.0001")],
    "narrower": [fix(f"y = ({COLUMNS('pairs')}).astype('f4')")],
    "overwrites": [fix("y = np.add(pairs[:, 0], pairs[:, 1], out=pairs[:, 0])")],
    "raises": [fix("y = pairs[:, 2]")],
    "crashes": [fix(CRASH)],
    "survivor": [fix(CRASH), fix(GOOD)],
    "greedy": [fix("y = np.ones(1 << 33)")],
    "function": [fix(f"y = {COLUMNS('sum(pairs)')}")],
    "property": [fix(f"y = {COLUMNS('lazy.pairs')}")],
    "objects": [fix(f"y = {COLUMNS('(pairs * len(boxed))')}")],
    "no_code": [],
    "file": [fix("np.save(__file__ + 'again', pairs[:, 0])")],
    "dropped": [fix(GOOD, lines=2)],
    "seen_changing": [fix("y = np.searchsorted(native, key)", once="native = table.astype(int)")],
    "aliased": [fix("y = np.searchsorted(native, key)", once="native = table.astype(int)")],
    "changing_unseen": [fix("y = np.searchsorted(native, key)", once="native = other.astype(int)")],
}


@pytest.fixture(scope="module")
def losers(tmp_path_factory):
    return tried(tmp_path_factory.mktemp("losers"), LOSERS, LOSING_FIXES)


@pytest.mark.parametrize("kind", ["slower", "wrong", "narrower", "overwrites"])
def test_a_finding_whose_fix_loses_is_dropped(losers, kind):
    assert losers.trials[kind].outcome == "lost"
    assert kind not in losers.findings


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("raises", "the fix raised IndexError (index 2 is out of bounds"),
        ("crashes", "the trial crashed (Segmentation fault)"),
        ("greedy", "more memory than a trial may take"),
        ("function", "`sum` is code that trials do not run"),
        ("property", "`lazy.pairs` is code that trials do not run"),
        ("objects", "`boxed` holds Python objects"),
        ("no_code", "there is no code for this fix"),
        ("file", "Not measured: "),
        ("dropped", "the fix leaves out `both`, which line 37 reads"),
    ],
)
def test_a_failed_trial_leaves_the_estimate_and_the_reason(losers, kind, reason):
    finding = losers.findings[kind]
    assert (finding.measured, finding.saving_ns) == (False, 1000)
    assert reason in finding.message


def test_a_crash_costs_only_its_own_candidate(losers):
    assert losers.findings["survivor"].code == GOOD


def test_a_trial_writes_no_file(losers):
    assert len(list(losers.path.parent.glob("*.npy"))) == 5


@pytest.mark.parametrize("kind", ["seen_changing", "changing_unseen", "aliased"])
def test_a_conversion_of_what_changes_stays_in_the_loop(losers, kind):
    trial = losers.trials[kind]
    assert trial.outcome == "lost" or (trial.outcome == "won" and len(trial.edits) == 1)


SHORT = """
    import numpy as np

    pairs = np.ones((200_000, 2))
    y = pairs.sum(axis=1)  # one
    y = pairs.sum(axis=1)  # two
"""


def test_operands_too_large_to_keep_leave_an_estimate(tmp_path, monkeypatch):
    monkeypatch.setattr("opprof.trials.keeping.MOST_BYTES", 2_000_000)
    finding = tried(tmp_path, SHORT, {"one": [fix(GOOD)]}).findings["one"]
    assert not finding.measured
    assert "`pairs` is too large to keep (3.20 MB; a line's values may take 1.00 MB)" in finding.message


def test_a_hang_is_ended(tmp_path):
    fixes = {"one": [fix("while True: pass")]}
    finding = tried(tmp_path, SHORT, fixes, {"OPPROF_TRIAL_SECONDS": "2"}).findings["one"]
    assert finding.untried == "Not measured: the time for trials ran out."


def test_ctrl_c_skips_the_trials_and_keeps_the_profile(tmp_path):
    with mock.patch("opprof.trials.process.Worker.run", side_effect=KeyboardInterrupt) as run:
        result = tried(tmp_path, SHORT, {"one": [fix(GOOD)], "two": [fix(GOOD)]})
    assert run.call_count == 1
    assert [it.untried for it in result.findings.values()] == [
        "Not measured: the trials were interrupted."
    ] * 2


def test_experiments_need_none_of_the_programs_values(tmp_path, capsys):
    setup = "import numpy as np\nx = np.random.random((50_000, 2))"
    slow, fast = "result = x.sum(axis=1)", f"result = {COLUMNS('x')}"
    result = tried(
        tmp_path,
        SHORT,
        {"one": Experiment(setup, slow, fast, 1e9), "two": Experiment(setup, fast, slow, 1e9)},
    )
    assert list(result.findings) == ["one"]
    # The same bits for other values say nothing of the program's.
    assert result.findings["one"].max_error is None
    assert result.findings["one"].message.endswith("faster on random values.")
    assert 0.5e9 < result.findings["one"].saving_ns < 1e9
    assert capsys.readouterr().err == "opprof: trying the fixes for 2 findings\n"


def test_nothing_is_tried_while_the_program_is_measured(tmp_path):
    with opprof.profiler.profile(try_fixes=True):
        exec(compile(written(tmp_path, SHORT).read_text(), "short", "exec"), {})
        profile = opprof.profiler.result()
    assert profile.contents.trials is None
    assert any(note.startswith("No fix was tried.") for note in profile.notes)


def test_scipy_and_sparse_matrices(tmp_path):
    pytest.importorskip("scipy")
    program = """
        import numpy as np
        from scipy import sparse
        from scipy.linalg import inv

        a = sparse.diags([1.0, 4.0, 1.0], [-1, 0, 1], shape=(50_000, 50_000), format="csr")
        x = np.ones(50_000)
        m = np.eye(400) * 400 + np.arange(400.0) / 400
        for _ in range(4):
            chain = a @ a @ x  # chain
            solved = inv(m) @ x[:400]  # solved
    """
    fixes = {
        "chain": [fix("chain = a @ (a @ x)")],
        "solved": [
            fix(
                "solved = lu_solve(lu, x[:400])",
                once="from scipy.linalg import lu_factor, lu_solve\nlu = lu_factor(m)",
            )
        ],
    }
    result = tried(tmp_path, program, fixes)
    for kind in fixes:
        finding = result.findings[kind]
        assert finding.measured, finding.message
        assert relative_error(result.variables[kind], result.pasted(kind)[kind]) <= finding.max_error + 1e-15


def test_pytorch(tmp_path):
    pytest.importorskip("torch")
    program = """
        import numpy as np
        import torch

        torch.manual_seed(0)
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.w = torch.nn.Parameter(torch.rand(400, 400))

            def forward(self, x):
                return self.w @ self.w.T @ x  # ordered

        net, x = Net(), torch.rand(800)[::2]
        rows = [np.arange(500.0) for _ in range(100)]
        for _ in range(4):
            ordered = net(x)
            stacked = torch.tensor(rows)  # stacked
    """
    fixes = {
        "ordered": [fix("return self.w @ (self.w.T @ x)")],
        "stacked": [fix("stacked = torch.from_numpy(np.stack(rows))")],
    }
    with pytest.warns(UserWarning, match="extremely slow"):
        result = tried(tmp_path, program, fixes)
    for kind in fixes:
        finding = result.findings[kind]
        assert finding.measured, finding.message
        assert relative_error(result.variables[kind], result.pasted(kind)[kind]) <= 2 * finding.max_error
