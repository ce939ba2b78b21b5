"""What a rule hands to the trials: a `Rewrite` of the user's lines, or a self-contained `Experiment`."""

from dataclasses import dataclass
from typing import Literal

# How far a fix may move the result: by rounding alone, by another dtype's precision, or to another answer.
Changes = Literal["rounding", "precision", "meaning"]


@dataclass(frozen=True)
class Rewrite:
    """A candidate fix, in the user's names. It is tried on copies of the values that the lines read."""

    first_line: int
    last_line: int
    code: str  # It takes the place of those whole lines, and has none of their common indentation.
    # Imports, and statements for before the loop. These are charged each time if what they read changes.
    once: str = ""
    after: str = ""  # Statements for after the innermost loop. The trial then runs the lines many times over.
    advice: str = ""  # If this candidate wins, it takes the place of the finding's advice.
    changes: Changes = "rounding"


@dataclass(frozen=True)
class Experiment:
    """A trial that needs none of the program's values: scripts, made from recorded shapes and dtypes.

    `setup` runs afresh, untimed, for each of `original` and `rewrite`, which are then run over and over.
    If both assign `result`, their first results are compared. Random generators are seeded alike.
    """

    setup: str
    original: str
    rewrite: str
    program_ns: float  # The time in the program that `original` stands for.
    changes: Changes = "rounding"
