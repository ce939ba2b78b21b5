"""Programs with a real cause, whose obvious fix would be wrong. Any code offered must keep the result."""

import textwrap

import pytest
from cause_cases import OPENING, Case
from test_causes import assert_close, profile_of, result_of

PROGRAMS = {
    "a piece that the loop rewrites": (
        "append",
        """
        state, result = np.zeros(200), np.empty((0, 200))
        for _ in range(300):
            state += 1.0
            result = np.append(result, [state], axis=0)
        """,
    ),
    "a growing array that a method reads": (
        "append",
        """
        class Log:
            rows = np.zeros(1)
            def last(self):
                return self.rows[-1]
            def run(self):
                for _ in range(300):
                    chunk = np.full(300, self.last() + 1)
                    self.rows = np.append(self.rows, chunk)
                return self.rows
        result = Log().run()
        """,
    ),
    "a conversion that a method writes to": (
        "astype",
        """
        class Damper:
            def apply(self, v):
                v[:1000] *= 0.5
        damper, raw, result = Damper(), np.ones(100_000, np.float32), 0
        for _ in range(40):
            wide = raw.astype(np.float64)
            damper.apply(wide)
            result += wide[0]
        """,
    ),
    "a small call with another width": (
        "sum",
        """
        def lengths(p):
            return p.sum(axis=1)
        pairs = values(100_000, 2)
        result = [lengths(pairs) for _ in range(5)] + [lengths(values(10, 3))]
        """,
    ),
    "a sort of fewer than are wanted": (
        "argsort",
        """
        def nearest(d, k=10):
            return np.argsort(d)[:k]
        result = [nearest(values(n)) for n in (100_000, 100_000, 100_000, 7)]
        """,
    ),
    "a callback that sums another array": (
        "python",
        """
        a, w = values(2000, 12), values(12)
        result = np.apply_along_axis(lambda r: (r * w).sum() / w.sum(), 1, a)  # here
        """,
    ),
    "a diagonal from a list": (
        "matmul",
        """
        a, w = values(300, 300), [1 / (i + 1) for i in range(300)]
        for _ in range(4):
            result = np.diag(w) @ a
        """,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_pasted_code_keeps_the_result(name, tmp_path):
    slow, body = PROGRAMS[name]
    source = OPENING + textwrap.dedent(body)
    profile, expected = profile_of(Case(None, (slow,), source, None, "", None), tmp_path / "program.py")
    findings = profile.findings()
    assert findings or "writes to" in name
    for finding in findings:
        if finding.edits:
            assert_close(result_of(finding.pasted_into(source)), expected, 1e-9)
