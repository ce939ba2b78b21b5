"""`profiler.scope`, and what the three decorators have in common."""

import asyncio
import contextlib
import contextvars
import functools
import threading
from collections import Counter

import pytest

from opprof import UsageError, profiler
from profiling import output_of
from session_helpers import counts, thread_inside, x


def scopes():
    """Calls by op and scope path."""
    found = Counter()
    for record in profiler.result().records:
        found[record.name, "/".join(record.scope)] += record.calls
    return dict(found)


def test_one_line_is_told_apart_by_its_scopes():
    def add():
        return x + x

    with profiler.profile():
        with profiler.scope("train"):
            add(), add()
            profiler.scope("forward")(add)()
            with contextlib.suppress(KeyError), profiler.scope("fails"):
                raise KeyError
            add()
        add()
    assert scopes() == {("add", "train"): 3, ("add", "train/forward"): 1, ("add", ""): 1}
    groups = {op.name: op.calls for op in profiler.result().group_by("scope").ops}
    assert groups == {"train": 3, "train/forward": 1, "(no scope)": 1}


def test_a_scope_opened_before_the_start_holds_in_each_session():
    with profiler.scope("outer"):
        for name in ("first", "second"):
            with profiler.profile(), profiler.scope(name):
                x + x
            assert scopes() == {("add", f"outer/{name}"): 1}


def test_scopes_past_256_deep_count_in_the_deepest_that_is_kept():
    level = profiler.scope("s")
    with profiler.profile(), contextlib.ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(level)
            x + x
    by_depth = {len(record.scope): record.calls for record in profiler.result().records}
    assert by_depth == {**dict.fromkeys(range(1, 256), 1), 256: 45}


def test_a_thread_has_its_own_scopes_unless_it_is_given_the_context():
    shared = profiler.scope("shared")

    def work(wait):
        with shared:
            wait()
            return x * x

    with profiler.profile(), profiler.scope("main"):
        with thread_inside(work):
            with shared:
                x + x
            x - x
        thread = threading.Thread(target=contextvars.copy_context().run, args=(lambda: -x,))
        thread.start()
        thread.join()
    assert set(scopes()) == {
        ("add", "main/shared"),
        ("subtract", "main"),
        ("multiply", "shared"),
        ("negative", "main"),
    }


def test_interleaved_tasks_keep_their_own_scopes():
    @profiler.scope("task")
    async def task(name, steps):
        with profiler.scope(name):
            for _ in range(steps):
                await asyncio.sleep(0)
                x + x

    async def main():
        with profiler.scope("main"):
            await asyncio.gather(task("a", 2), task("b", 5))
            x * x

    with profiler.profile():
        asyncio.run(main())
    assert scopes() == {("add", "main/task/a"): 2, ("add", "main/task/b"): 5, ("multiply", "main"): 1}


def test_very_many_overlapping_or_unclosed_scopes_do_not_overflow_the_stack():
    printed = output_of("""
        import threading
        from opprof import profiler
        def work():
            previous = profiler.scope("first")
            previous.__enter__()
            for _ in range(50_000):
                following = profiler.scope("next")
                following.__enter__()
                previous.__exit__(None, None, None)
                previous = following
            for _ in range(50_000):
                previous.__enter__()
            print("done")
        threading.stack_size(256 * 1024)
        threading.Thread(target=work).start()
    """)
    assert printed == "done\n"


@pytest.mark.parametrize("make", [profiler.scope, profiler.op])
@pytest.mark.parametrize("name", ["", None, 3, b"s", len])
def test_a_name_must_be_text(make, name):
    with pytest.raises(UsageError, match=f"give some text, as in profiler.{make.__name__}"):
        make(name)


def test_any_text_is_a_name():
    with profiler.profile(), profiler.scope('"\\\n加\0'), profiler.scope("\udc80"):
        x + x
    assert profiler.result().records[0].scope == ('"\\\n加\0', "\\udc80")


def generator():
    yield


async def async_generator():
    yield


each_decorator = pytest.mark.parametrize(
    "decorate", [profiler.profile(), profiler.scope("s"), profiler.op("o")], ids=["profile", "scope", "op"]
)


@each_decorator
@pytest.mark.parametrize(
    ("target", "reason"),
    [
        (generator, "is a generator"),
        (async_generator, "is a generator"),
        (functools.partial(generator), "is a generator"),
        (staticmethod(generator), "is a generator"),
        (Counter, "is a class"),
        (property(len), "cannot be called"),
    ],
)
def test_what_a_decorator_would_break_is_refused(decorate, target, reason):
    with pytest.raises(UsageError, match=reason):
        decorate(target)


@each_decorator
def test_methods_of_each_kind_stay_what_they_were(decorate):
    class Model:
        @decorate
        def plain(self, value):
            return self, value

        @decorate
        @classmethod
        def of_class(cls, value):
            return cls, value

        @decorate
        @staticmethod
        def static(value):
            x + x
            return value

    model = Model()
    with profiler.profile():
        assert (model.plain(1), model.of_class(2), model.static(3)) == ((model, 1), (Model, 2), 3)
    assert counts()["add"] == 1
