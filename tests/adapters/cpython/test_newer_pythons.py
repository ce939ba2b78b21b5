"""What only Python 3.14 and later have."""

import sys

import pytest

from profiling import run_python

pytestmark = pytest.mark.skipif(sys.version_info < (3, 14), reason="it needs Python 3.14")


def test_extra_runs_are_muted_where_warning_filters_follow_the_context():
    source = """if True:
        import warnings, numpy
        from opprof import profiler
        zeros = numpy.zeros(8)
        with profiler.profile(rerun=3), warnings.catch_warnings(record=True) as heard:
            warnings.simplefilter("always")
            1 / zeros
        print(len(heard), *[op.runs for op in profiler.result().ops])
    """
    done = run_python("-X", "context_aware_warnings=1", "-c", source)
    assert done.stdout == "1 4\n", done.stderr
