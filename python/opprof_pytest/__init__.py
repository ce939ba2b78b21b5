"""The option `pytest --opprof[=FILE]`. pytest loads this in every run, so it imports opprof only if asked."""

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("opprof").addoption(
        "--opprof",
        nargs="?",
        const="",
        metavar="FILE",
        help="profile the tests, each as a scope, and print the report; --opprof=FILE also saves it",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """In `pytest --opprof tests/`, the folder is no FILE."""
    if "--opprof" in args:
        args[:] = ["--opprof=" if word == "--opprof" else word for word in args]
        early = early_config.known_args_namespace
        if early.opprof in args:
            early.file_or_dir.append(early.opprof)


def pytest_configure(config: pytest.Config) -> None:
    if config.option.opprof is not None:
        from opprof.pytest_plugin import register

        register(config)
