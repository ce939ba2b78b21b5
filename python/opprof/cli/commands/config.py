"""`opprof config`: where a native engine's build finds the C API."""

import argparse
import os
from typing import Any

from opprof.system.installed import GGML_PRELOAD, installed


def _library_dir() -> str:
    return os.path.dirname(installed("libopprof.so"))


_ANSWERS = {
    "--cmake-dir": ("the folder to give CMake as opprof_DIR", lambda: installed("cmake")),
    "--include-dir": ("the folder of opprof.h and opprof.hpp", lambda: installed("include")),
    "--library-dir": ("the folder of libopprof.so", _library_dir),
    "--ggml-preload": ("the library to put in LD_PRELOAD to profile ggml", lambda: installed(GGML_PRELOAD)),
}


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "config",
        help="print a path for building against the C API",
        description="Print a path that a build or a launcher needs.",
    )
    choices = parser.add_mutually_exclusive_group(required=True)
    for option, (help_text, answer) in _ANSWERS.items():
        choices.add_argument(option, dest="answer", action="store_const", const=answer, help=help_text)
    parser.set_defaults(handler=_config)


def _config(args: argparse.Namespace) -> int:
    print(args.answer())
    return 0
