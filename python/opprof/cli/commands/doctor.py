"""`opprof doctor`: what can be measured on this machine, and why the rest cannot."""

import argparse
import sys
from typing import Any


def add_parser(subparsers: "argparse._SubParsersAction[Any]") -> None:
    parser = subparsers.add_parser(
        "doctor",
        help="list the devices, drivers and libraries found",
        description="List the devices, drivers and libraries, what can be measured on each, and why not.",
    )
    parser.set_defaults(handler=_doctor)


def _doctor(_args: argparse.Namespace) -> int:
    from opprof.cli.checkup import checks
    from opprof.render.text.screen import screen_of

    screen = screen_of(sys.stdout)
    for title, sentences in checks():
        for index, sentence in enumerate(sentences):
            print(
                *screen.paragraph(("" if index else title).ljust(9), sentence, "bold"), sep="\n", flush=True
            )
    return 0
