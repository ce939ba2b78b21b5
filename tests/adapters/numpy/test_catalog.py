"""The catalog's names and parameters, against NumPy's own."""

import functools
import inspect

import numpy as np
import pytest

from opprof.adapters.numpy import catalog

# The first NumPy that has each of the newer ops.
SINCE = {
    **dict.fromkeys(["astype", "matrix_transpose", "linalg.matrix_transpose", "linalg.diagonal"], "2.0.0"),
    **dict.fromkeys(["unique_all", "unique_counts", "unique_inverse", "unique_values"], "2.0.0"),
    **{f"linalg.{name}": "2.0.0" for name in ["outer", "tensordot", "matmul", "vecdot", "svdvals"]},
    **dict.fromkeys(["cumulative_sum", "cumulative_prod", "unstack"], "2.1.0"),
}
FUNCTIONS = {
    name: kind
    for name, kind in {**catalog.FUNCTIONS, **catalog.C_FUNCTIONS, **catalog.PYTHON_FUNCTIONS}.items()
    if np.lib.NumpyVersion(np.__version__) >= SINCE.get(name, "1.26.0")
}


def signature_of(function):
    try:
        return inspect.signature(function)
    except ValueError:
        return None


def function_named(name):
    return functools.reduce(getattr, name.split("."), np)


def method_named(name):
    # These methods pass their arguments on to Python functions, whose signatures differ from the documented.
    forwarded = {"max": "_amax", "min": "_amin"}.get(name, f"_{name}")
    methods = (np.core if np.__version__.startswith("1.") else np._core)._methods
    return getattr(methods, forwarded, None) or getattr(np.ndarray, name, None)


def with_signatures(kinds, find, prefix=""):
    signatures = {name: signature_of(find(name)) for name in kinds if find(name)}
    return [
        pytest.param(kinds[name], signature, id=prefix + name)
        for name, signature in signatures.items()
        if signature and kinds[name].parameters
    ]


@pytest.mark.parametrize(
    ("kind", "signature"),
    with_signatures(FUNCTIONS, function_named) + with_signatures(catalog.METHODS, method_named, "ndarray."),
)
def test_parameters_are_in_numpys_order(kind, signature):
    listed = [word.partition(":") for word in kind.parameters.split("*")[0].split()]
    actual = [p for p in signature.parameters.values() if p.kind <= p.POSITIONAL_OR_KEYWORD]
    for (name, _, role), parameter in zip(listed, actual, strict=False):
        assert (
            name == parameter.name or parameter.kind == parameter.POSITIONAL_ONLY or parameter.name == "self"
        )
        assert role == "out" or parameter.name != "out"

    # Only an `out` that a later NumPy added, or an option, may lie past the end.
    if not any(p.kind == p.VAR_POSITIONAL for p in signature.parameters.values()):
        assert {role for _, _, role in listed[len(actual) :]} <= {"out", ""}
    if "overwrite_input" in signature.parameters:
        assert "overwrite_input:veto" in kind.parameters
    if "where" in signature.parameters:
        assert "where:mask" in kind.parameters


def test_each_function_is_listed_under_the_name_that_numpy_gives_it():
    for name in FUNCTIONS.keys() & catalog.FUNCTIONS.keys():
        function = function_named(name)
        assert type(function) is type(np.concatenate), name
        assert f"{function.__module__}.{function.__name__}" == f"numpy.{name}"


def test_each_method_exists():
    missing = [name for name in catalog.METHODS if not hasattr(np.ndarray, name)]
    # NumPy 2 dropped this one.
    assert missing in ([], ["ptp"])


def test_each_draw_exists():
    assert catalog.DRAWS.keys() <= {*vars(np.random.Generator), *vars(np.random.RandomState)}
