"""What opprof needs of the adapter for a library."""

from types import ModuleType
from typing import Protocol


class Adapter(Protocol):
    def cares_about(self, name: str, /) -> bool:
        """Whether `attach` should be called when the module `name` has been imported."""

    def attach(self, modules: dict[str, ModuleType]) -> str | None:
        """Hooks what is in `modules`: all of `sys.modules` at a start, then each new module it cares about.

        It may be given a module again. If the library cannot be profiled, it gives the reason as a sentence.
        """

    def detach(self) -> None:
        """Takes every hook out. It may be called while there is none."""
