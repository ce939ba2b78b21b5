"""From a trial's times for one run to the saving in a program of ten."""

import pytest

from opprof.trials.job import Measured, Times
from opprof.trials.savings import Usage, saving_of


@pytest.mark.parametrize(
    ("rewrite_ns", "program_ns", "unit", "saving_ns"),
    [
        (10, 1000, 0, 900),
        (10, 500, 0, 450),
        # The program was slower than the trial. The fix pays that too, but is at most three times slower.
        (10, 1100, 0, 900),
        (10, 2000, 0, 1700),
        (60, 2000, 0, 400),
        # Only a part of the line was tried, and the rest of its time stays.
        (10, 2000, 1, 900),
    ],
)
def test_the_saving(rewrite_ns, program_ns, unit, saving_ns):
    measured = Measured(unit, 0, Times(100, rewrite_ns, 0, 1, 9), None, 0, 0, None)
    assert saving_of(measured, Usage(program_ns, 10, 0), has_once=False).saving_ns == pytest.approx(saving_ns)
