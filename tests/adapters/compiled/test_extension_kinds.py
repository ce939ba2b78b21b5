"""Extensions that opprof has never heard of, from each tool that makes them."""

import array
import ctypes
import pickle
import sys
import threading
import time

import numpy as np
import pytest
from built_extensions import build, compiled_calls, load

from opprof import profiler
from profiling import op_named, output_of, profiled

VALUES = np.arange(100.0)
TOTAL = 4950


@pytest.fixture(scope="module")
def plain_path(tmp_path_factory):
    return build("plain_c", tmp_path_factory.mktemp("extension"))


@pytest.fixture(scope="module")
def plain(plain_path):
    sys.modules["plain_c"] = load(plain_path)
    yield sys.modules["plain_c"]
    del sys.modules["plain_c"]


@pytest.mark.parametrize("name", ["total", "total_tuple", "total_keywords", "total_fast"])
def test_a_call_in_each_convention_has_its_count_and_operands(plain, name):
    function = getattr(plain, name)
    with profiler.profile(record_shape=1, rerun=3):
        results = [function(VALUES) for _ in range(300)]
    op = op_named(profiler.result(), f"plain_c.{name}")
    assert results == [TOTAL] * 300
    assert (op.library, op.category, op.dtypes) == ("plain_c", "compiled", ("float64",))
    assert (op.calls, op.runs, op.once) == (300, 300, ("unsafe",))
    assert (op.bytes_in, op.bytes_out, op.flops) == (300 * 800, 0, None)
    assert [record.shape for record in op.records] == [(100,)]
    assert op.source.startswith(__file__)


def test_keywords_containers_and_buffers_are_operands(plain):
    def bytes_of(call):
        (op,) = profiled(call).ops
        return op.dtypes, op.bytes_in, op.bytes_out

    small = np.ones(3, np.int32)
    assert bytes_of(lambda: plain.total_keywords(values=VALUES)) == (("float64",), 800, 0)
    assert bytes_of(lambda: plain.total_fast(values=VALUES)) == (("float64",), 800, 0)
    assert bytes_of(lambda: plain.same({"a": [VALUES, small, VALUES]})) == (("float64", "int32"), 812, 812)
    assert bytes_of(lambda: plain.total(array.array("d", [1, 2]))) == (("float64",), 16, 0)
    assert bytes_of(lambda: plain.total(memoryview(VALUES))) == (("float64",), 800, 0)


def test_a_list_that_holds_itself_is_read_to_an_end(plain):
    loop = [VALUES]
    loop += [loop] * 100
    assert compiled_calls(profiled(lambda: plain.same(loop))) == {"plain_c.same": 1}


def test_methods_constructors_and_callable_objects(plain):
    class Derived(plain.Model):
        def __init__(self, values):
            super().__init__(values)

    def program():
        model = plain.Model(VALUES)
        assert [model.total(VALUES), model(VALUES), Derived(None)(VALUES)] == [TOTAL] * 3
        assert plain.Model.static_total(VALUES) == TOTAL
        with pytest.raises(TypeError):
            plain.Model(VALUES, 2)

    assert compiled_calls(profiled(program)) == {
        "Model": 3,
        "Model.total": 1,
        "Model.static_total": 1,
        "Derived": 1,
    }


def test_calls_without_arrays_are_no_ops_and_hide_no_later_one(plain):
    def program():
        for number in range(1000):
            plain.same((number, "text", b"bytes", np.float64(1)))
        plain.same(VALUES)

    assert compiled_calls(profiled(program)) == {"plain_c.same": 1}


def test_a_call_that_only_returns_an_array_is_counted_exactly(plain):
    profile = profiled(lambda: [plain.ones(10 if turn % 500 == 7 else 0) for turn in range(2000)])
    outer, inner = op_named(profile, "plain_c.ones"), op_named(profile, "ones")
    assert (outer.calls, outer.bytes_in, outer.bytes_out) == (4, 0, 320)
    assert (inner.calls, inner.bytes_out) == (4, 320)
    assert outer.total_ns == outer.self_ns + inner.total_ns


def test_numpy_ops_below_keep_their_rows_and_are_not_counted_twice(plain):
    profile = profiled(lambda: plain.call(np.sort, VALUES))
    outer, inner = op_named(profile, "plain_c.call"), op_named(profile, "sort")
    assert outer.total_ns == outer.self_ns + inner.total_ns == profile.total_ns


def test_a_compiled_call_from_compiled_code_is_part_of_the_outer_op(plain):
    assert compiled_calls(profiled(lambda: plain.call(plain.total, VALUES))) == {"plain_c.call": 1}


def test_a_call_that_is_given_python_code_is_no_op_but_the_ops_in_that_code_are(plain):
    class Callback:
        def __call__(self, values):
            return plain.total(values)

    for callback in (lambda values: plain.total(values), Callback(), Callback().__call__):
        assert compiled_calls(profiled(lambda: plain.call(callback, VALUES))) == {"plain_c.total": 1}  # noqa: B023


def test_a_stored_callback_is_left_out_of_the_ops_time(plain):
    def callback(values):
        time.sleep(0.05)
        return plain.total(np.sort(values))

    model = plain.Model(callback)
    began = time.perf_counter_ns()
    profile = profiled(lambda: [model.call_kept(VALUES) for _ in range(3)])
    awake_ns = time.perf_counter_ns() - began - 0.15e9
    assert compiled_calls(profile) == {"Model.call_kept": 3, "plain_c.total": 3}
    assert profile.total_ns == op_named(profile, "Model.call_kept").total_ns < awake_ns
    evaluator = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
    evaluator = evaluator(("_PyInterpreterState_GetEvalFrameFunc", ctypes.pythonapi))
    interpreter = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))()
    assert (
        evaluator(interpreter)
        == ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p).value
    )


def test_python_inside_a_numpy_op_below_stays_that_ops_time(plain):
    class Slow:
        def __add__(self, other):
            time.sleep(0.05)

    operand = np.array([Slow(), Slow()])
    assert op_named(profiled(lambda: plain.call(np.sum, operand)), "sum").total_ns >= 0.049e9


def test_a_call_that_raises_is_counted_with_no_bytes(plain):
    strided = VALUES[::2]
    with profiler.profile(), pytest.raises(ValueError, match="contiguous"):
        plain.total(strided)
    op = op_named(profiler.result(), "plain_c.total")
    assert (op.calls, op.counters["failed_calls"], op.bytes_in) == (1, 1, None)


def test_a_read_only_table_is_left_alone(plain):
    with profiler.profile():
        assert plain.locked_total(VALUES) == TOTAL
    assert not profiler.result().ops


def test_calls_in_threads_are_counted_exactly(plain):
    threads = [threading.Thread(target=lambda: [plain.total(VALUES) for _ in range(500)]) for _ in range(4)]
    with profiler.profile():
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    assert compiled_calls(profiler.result()) == {"plain_c.total": 2000}


@pytest.mark.unsanitized
def test_a_greenlet_that_waits_inside_a_call_hides_no_other(plain):
    greenlet = pytest.importorskip("greenlet")
    main = greenlet.getcurrent()
    waiting = [greenlet.greenlet(lambda: plain.call(main.switch, VALUES)) for _ in range(2)]
    with profiler.profile():
        for each in waiting * 2:
            each.switch()
            plain.total(VALUES)
    assert compiled_calls(profiler.result()) == {"plain_c.call": 2, "plain_c.total": 4}


def test_functions_keep_their_identity_hash_and_equality(plain):
    before = plain.total, hash(plain.total), plain.same == plain.alias_of_same
    with profiler.profile():
        assert (plain.total, hash(plain.total), plain.same == plain.alias_of_same) == before
        assert pickle.loads(pickle.dumps(plain.total)) is before[0]


def test_no_pointer_stays_changed_after_a_stop(plain):
    word = ctypes.sizeof(ctypes.c_void_p)
    tp_call, tp_init, m_ml, ml_meth = 16, 37, 2, 1

    def read(address, index):
        return ctypes.c_size_t.from_address(address + index * word).value

    def pointers(*classes):
        slots = [read(id(each), slot) for each in classes for slot in (tp_call, tp_init)]
        return [
            *slots,
            *(
                read(read(id(each), m_ml), ml_meth)
                for each in (plain.total, sys.modules["_imp"].exec_dynamic)
            ),
        ]

    before = pointers(plain.Model)
    with profiler.profile():
        made_meanwhile = type("Derived", (plain.Model,), {})
        assert all(now != then for now, then in zip(pointers(plain.Model), before, strict=True))
    assert pointers(plain.Model) == pointers(made_meanwhile) == before


def test_a_module_imported_during_the_session_is_seen_without_numpy(plain_path):
    printed = output_of(
        f"""
        import array, sys
        from opprof import profiler
        sys.path.append({str(plain_path.parent)!r})
        with profiler.profile():
            from plain_c import total
            total(array.array("d", range(10)))
        print("numpy" in sys.modules, [(op.name, op.bytes_in) for op in profiler.result().ops])
        """
    )
    assert printed == "False [('plain_c.total', 80)]\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["with_cython", "with_pybind11", "with_nanobind"])
def test_functions_and_methods_of_each_binding_tool(name, tmp_path):
    path = build(name, tmp_path)
    with profiler.profile():
        module = load(path)
        model = module.Model()
        bound = model.total
        results = [module.total(VALUES), module.total(values=VALUES), model.total(VALUES), bound(VALUES)]
        if name == "with_cython":
            results += [
                module.fused_total(VALUES),
                module.fused_total["double"](VALUES),
                model.fused_total(VALUES),
            ]
            more = {"with_cython.fused_total": 2, "Model.fused_total": 1}
        else:
            results.append(module.inner.inner_total(VALUES))
            more = {f"{name}.inner_total": 1}
    profile = profiler.result()
    assert set(results) == {TOTAL}
    assert compiled_calls(profile) == {f"{name}.total": 2, "Model.total": 2, **more}
    assert {(op.library, op.bytes_in / op.calls) for op in profile.ops if op.library != "numpy"} == {
        (name, 800)
    }
