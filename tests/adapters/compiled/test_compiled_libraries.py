"""Real libraries give rows with known names and exact counts."""

import functools
import pickle

import numpy as np
import pytest
from built_extensions import compiled_calls

from opprof import profiler
from profiling import op_named, profiled

POINTS = np.random.default_rng(0).random((60, 3))


def test_scipy_solvers_and_trees():
    sparse = pytest.importorskip("scipy.sparse")
    linalg = pytest.importorskip("scipy.sparse.linalg")
    spatial = pytest.importorskip("scipy.spatial")
    matrix = sparse.diags([-1.0, 4.0, -1.0], [-1, 0, 1], shape=(60, 60), format="csc")
    with profiler.profile():
        linalg.spsolve(matrix, POINTS)
        factors = linalg.splu(matrix)
        for column in POINTS.T:
            factors.solve(column)
        spatial.KDTree(POINTS).query(POINTS)
    expected = {"superlu.gssv": 1, "superlu.gstrf": 1, "SuperLU.solve": 3, "KDTree": 1, "cKDTree.query": 1}
    assert compiled_calls(profiler.result()).items() >= expected.items()


def test_a_fit_with_a_python_model_is_not_taken_for_compiled_time():
    optimize = pytest.importorskip("scipy.optimize")
    calls = []

    def residuals(slope):
        calls.append(None)
        return np.exp(POINTS[:, 0] * slope) - 2

    profile = profiled(lambda: optimize.leastsq(residuals, [1.0]))
    assert not any("lmdif" in name for name in compiled_calls(profile))
    assert op_named(profile, "exp").calls == len(calls)


def test_scikit_learns_fused_functions():
    cluster = pytest.importorskip("sklearn.cluster")
    model = cluster.KMeans(3, n_init=1, max_iter=1, tol=0, random_state=0)
    op = op_named(profiled(lambda: model.fit(POINTS)), "cluster.lloyd_iter_chunked_dense")
    # One step, and one more to label the points.
    assert (op.library, op.calls, op.dtypes) == ("sklearn", 2, ("float64", "int32"))


def test_pandas_kernels_are_ops_and_its_small_calls_are_not():
    pandas = pytest.importorskip("pandas")
    table = pandas.DataFrame({"key": np.arange(600) % 7, "value": np.arange(600.0)})
    with profiler.profile():
        table.groupby("key")["value"].sum()
        table.apply(lambda row: row["value"], axis=1)
        table["value"].map(lambda value: value + 1)
        pandas.api.types.is_scalar(POINTS)
    calls = compiled_calls(profiler.result())
    assert calls["pandas.group_sum"] == 1
    assert max(calls.values()) < 100
    assert [name for name in calls if name.endswith(("is_scalar", "get_loc", "map_infer"))] == []


def test_scikit_image():
    segmentation = pytest.importorskip("skimage.segmentation")
    op = op_named(profiled(lambda: segmentation.watershed(POINTS, 2)), "segmentation.watershed_raveled")
    assert (op.library, op.calls) == ("skimage", 1)


def test_a_kalman_filter_is_an_op_although_it_takes_no_array():
    model = pytest.importorskip("statsmodels.tsa.statespace.sarimax").SARIMAX(POINTS[:, 0])
    op = op_named(profiled(lambda: [model.loglike([0.5, 1.0]) for _ in range(120)]), "dKalmanFilter")
    assert (op.library, op.calls, op.bytes_in) == ("statsmodels", 120, None)


def test_numexpr():
    numexpr = pytest.importorskip("numexpr")
    op = op_named(profiled(lambda: numexpr.evaluate("2 * a", {"a": POINTS})), "numexpr.evaluate")
    assert (op.calls, op.bytes_in, op.bytes_out) == (1, POINTS.nbytes, POINTS.nbytes)


def test_onnx_runtime():
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    helper = onnx.helper
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.DOUBLE, [60, 3])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Neg", ["x"], ["y"])], "negate", *ends)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    session = runtime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    op = op_named(profiled(lambda: session.run(None, {"x": POINTS})), "InferenceSession.run")
    assert (op.library, op.calls, op.bytes_in, op.bytes_out) == (
        "onnxruntime",
        1,
        POINTS.nbytes,
        POINTS.nbytes,
    )


def test_pytorch_gains_only_its_conversions_of_lists():
    torch = pytest.importorskip("torch")
    rows = POINTS.tolist()
    profile = profiled(lambda: (torch.tensor(rows) + 1).tolist())
    assert {name for name in compiled_calls(profile) if "aten::" not in name} == {
        "torch.tensor",
        "Tensor.tolist",
    }
    made = op_named(profile, "torch.tensor")
    assert (made.library, made.dtypes, made.bytes_out) == ("torch", ("float32",), 60 * 3 * 4)
    assert op_named(profile, "Tensor.tolist").bytes_in == 60 * 3 * 4


def test_a_torch_function_mode_sees_nothing_of_the_profiler():
    torch = pytest.importorskip("torch")
    seen = []

    class Mode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **kwargs or {})

    with profiler.profile(), Mode():
        torch.tensor([1.0])
    assert seen == [torch.tensor]
    assert compiled_calls(profiler.result())["torch.tensor"] == 1


def test_hooked_functions_still_pickle():
    groupby = pytest.importorskip("pandas._libs.groupby")
    sparsetools = pytest.importorskip("scipy.sparse._sparsetools")
    functions = [groupby.group_sum, groupby.group_shift_indexer, sparsetools.csr_matvec]
    expected = pickle.dumps(functions)
    with profiler.profile():
        assert pickle.dumps(functions) == expected
        assert pickle.loads(expected) == functions


def test_a_tensor_with_no_shape_raises_nothing():
    spatial = pytest.importorskip("scipy.spatial")

    class Wrapped:
        def __dlpack__(self, **keywords):
            return POINTS.__dlpack__(**keywords)

        def __array__(self, dtype=None, copy=None):
            return POINTS

        def __getattr__(self, name):
            raise AttributeError(name)

    with profiler.profile():
        assert spatial.cKDTree(Wrapped()).n == len(POINTS)


@pytest.mark.parametrize("descriptor", [property, functools.cached_property, None])
def test_the_users_own_shape_and_dtype_are_never_asked(descriptor):
    spatial = pytest.importorskip("scipy.spatial")
    asked = []

    def ask(self, name="shape"):
        if not name.startswith("__"):
            asked.append(name)
        return getattr(POINTS, name)

    members = {"shape": descriptor(ask)} if descriptor else {"__getattr__": ask}
    members |= {"__dlpack__": POINTS.__dlpack__, "__array__": lambda self, dtype=None, copy=None: POINTS}
    profile = profiled(lambda: spatial.cKDTree(type("Wrapped", (), members)()))
    assert asked == []
    assert any("cKDTree" in op.name for op in profile.ops)


def test_a_call_that_f2py_refuses_is_counted_once_under_reruns():
    blas = pytest.importorskip("scipy.linalg.blas")
    with profiler.profile(rerun=2), pytest.raises(Exception, match="failed for"):
        blas.daxpy(np.ones(3), np.ones(3), n=9)
    (record,) = (record for record in profiler.result().records if record.name == "blas.daxpy")
    assert (record.calls, record.counters["failed_calls"]) == (1, 1)
