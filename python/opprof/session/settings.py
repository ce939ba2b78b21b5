"""Decides which value of each flag is in force, and passes it on to the core."""

from collections import ChainMap
from collections.abc import Callable

from opprof.process.output import Output, output_of
from opprof.session.flags import FLAGS, Flags, Value, Values, implied_by_output

_RECORDING_FLAGS = [name for name in FLAGS if name not in ("enable", "output")]


class Block:
    """One entry into a `profile` block."""

    def __init__(self, keywords: Values) -> None:
        self.keywords = keywords
        self.output: Output | None = output_of(keywords.get("output"))


class Settings:
    """The innermost block's keywords win, then the session's, the options, `flags` and the variables."""

    def __init__(self, on_flag_change: Callable[[str], None]) -> None:
        self.blocks: list[Block] = []
        self.keywords: Values = {}  # of the call that started the session
        self.options: Values = {}  # from the command line
        self.flags: Flags = Flags(on_flag_change)
        self.own_packages: set[str] = set()  # all that `own` has named in this session
        self.save_interval_s = 0.0  # `save_every`, while the session runs
        self._wants_peek = False

    def value(self, name: str) -> Value:
        """The value in force, or after a stop the one that was."""
        given = ChainMap(*(block.keywords for block in reversed(self.blocks)), self.keywords, self.options)
        value: Value = given[name] if name in given else getattr(self.flags, name)
        return value

    def output_at_exit(self) -> object:
        return self.options.get("output", self.flags.output)

    def recording_flags(self) -> Values:
        return {name: self.value(name) for name in _RECORDING_FLAGS}

    def check_variables(self, keywords: Values) -> None:
        """Raises for a bad variable, unless something overrides it."""
        given = ChainMap(keywords, self.options, *(block.keywords for block in self.blocks))
        for name in FLAGS:
            if name not in given:
                getattr(self.flags, name)

    def begin_session(self, keywords: Values) -> None:
        self.keywords = keywords
        # start() overrides the keywords of an open block.
        for block in self.blocks:
            block.keywords = {name: value for name, value in block.keywords.items() if name not in keywords}
        self._wants_peek = False
        self.own_packages = set()
        self.apply()

    def end_block(self, block: Block) -> None:
        # Blocks in several threads may end in any order, even the one that started the session first.
        if self.keywords is block.keywords:
            self.keywords = {}
        self.apply()

    def apply(self) -> None:
        from opprof import _native
        from opprof.session import own_code, sampling

        values = self.recording_flags()
        self.save_interval_s = float(values.pop("save_every") or 0)
        for output in (self.value("output"), self.output_at_exit()):
            values |= implied_by_output(output)
        # The probe runs when the result is taken, which may be after the block that asked for it.
        values["record_peek"] = self._wants_peek = self._wants_peek or bool(values["record_peek"])
        _native.set_cache_geometry(str(values.pop("cache_geometry") or ""))
        own = str(values.pop("own") or "")
        own_code.configure(own)
        self.own_packages.update(filter(None, own.split(",")))
        for name, value in values.items():
            _native.set_option(name, _native.parse_flag(name, str(value)) or 0)
        _native.models_follow_flags()
        sampling.follow_session()
