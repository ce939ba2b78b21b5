"""The sampler reads frames and code while the program rewrites them."""

import pytest

from profiling import output_of

CHURN = """
    import time
    from functools import reduce
    import numpy as np
    from opprof import profiler

    turn, deadline = 0, time.monotonic() + 60
    with profiler.profile(sample_rate=10_000):
        while time.monotonic() < deadline:
            turn += 1
            values = eval(f"np.arange(-100, {turn % 9}0, 10)" + "+0" * (turn % 7))
            with np.errstate(divide="ignore"):
                np.floor_divide.reduce(values)
            reduce(lambda left, right: right and left // right, values.tolist())
            exec("def f():\\n" + " x = 1\\n" * (turn % 20) + " return sum(k for k in range(9))\\nf()", {})
    print(profiler.result().budget["python"] > 0)
"""


@pytest.mark.slow
def test_short_lived_frames_and_code_never_crash_it():
    assert output_of(CHURN) == "True\n"
