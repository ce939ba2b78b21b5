"""What `pytest --opprof` does. The option itself is in the package `opprof_pytest`."""

import contextlib
import io
import os
from collections.abc import Generator, Iterator
from dataclasses import replace
from typing import Any

import pytest

from opprof import profiler
from opprof.comparing import merge
from opprof.errors import OpprofError
from opprof.model.processes import with_meta
from opprof.process.output import output_of
from opprof.profile import Profile
from opprof.session.control import control
from opprof.session.flags import implied_by_output
from opprof.session.interpreter import can_profile

_RESTARTED = "A test started or stopped the profiler itself, so this profile does not cover every test."


def register(config: pytest.Config) -> None:
    with _as_usage_error():
        if can_profile():
            config.pluginmanager.register(ProfiledTests(config), "opprof-session")


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except OpprofError as error:
        raise pytest.UsageError(f"opprof: {error}") from None


class ProfiledTests:
    """Under xdist each worker profiles its tests, and sends the profile to the controller as one rank."""

    def __init__(self, config: pytest.Config) -> None:
        control.settings.check_variables({})
        self._to_controller: dict[str, Any] | None = getattr(config, "workeroutput", None)
        self._output = output_of(config.option.opprof or None) if self._to_controller is None else None
        self._flags = implied_by_output(config.option.opprof)
        self._profile: Profile | None = None
        self._workers: dict[str, str | None] = {}  # each one's profile, as JSON
        self._failure: str | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        from opprof import _native

        if session.config.pluginmanager.has_plugin("dsession") or session.config.option.collectonly:
            return (yield)
        with _as_usage_error():
            block = control.enter(dict(self._flags))
        epoch = _native.epoch()
        try:
            return (yield)
        finally:
            is_whole = control.is_running and _native.epoch() == epoch
            control.exit(block)
            contents = with_meta(control.result().contents, {"program": "pytest"})
            self._profile = Profile(
                contents if is_whole else replace(contents, notes=(*contents.notes, _RESTARTED))
            )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with profiler.scope(item.nodeid):
            return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node: Any) -> None:
        self._workers[node.gateway.id] = getattr(node, "workeroutput", {}).get("opprof")

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._to_controller is not None:
            self._to_controller["opprof"] = self._profile and self._profile.to_json()
            self._profile = None
        elif any(self._workers.values()):
            self._profile = self._merged_workers()
        if self._profile is not None and self._output is not None:
            try:
                self._profile.save(self._output.path())
            except OpprofError as error:
                self._failure = f"opprof: {error}"
                session.exitstatus = session.exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._profile is not None:
            text = io.StringIO()
            self._profile.report(hide_relay=bool(control.settings.value("hide_relay")), file=text)
            terminalreporter.section("opprof")
            terminalreporter.write(text.getvalue())
        if self._failure is not None:
            terminalreporter.write_line(self._failure, red=True)

    def _merged_workers(self) -> Profile:
        """A worker that crashed is a rank with no profile, which the report then names."""
        names = sorted(self._workers, key=lambda name: (len(name), name))
        job = {"job": os.urandom(8).hex(), "world_size": len(names)}
        return merge(
            Profile(with_meta(Profile.from_json(text).contents, {**job, "rank": rank, "worker": name}))
            for rank, name in enumerate(names)
            if (text := self._workers[name])
        )
