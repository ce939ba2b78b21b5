"""What tells op records apart: every key that the terminal can group by, and a few that only the page has."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from opprof.analysis.configurations import label
from opprof.analysis.graphs import NODE_LABELS
from opprof.analysis.table.grouping import GROUP_KEYS, group_namer, label_names
from opprof.analysis.table.ops import ops_of
from opprof.model.contents import Contents
from opprof.model.imported import is_imported_row
from opprof.model.kernel_names import short_names
from opprof.model.op import Op
from opprof.model.record import Record
from opprof.render.html.dataset import Dimension
from opprof.render.html.file_labels import FileLabels
from opprof.render.text.details import names_and_kinds

ROW, FULL_NAME, SUBLAYER, STACK, NODE = "op and type", "full name", "sublayer", "stack", "graph node"
MOST_LABELS = 24

TREE_KEYS = ("scope", "block")
# A word of the filter goes to the first dimension that has it.
_SEARCHED_FIRST = ("op", "category", "library", "line")
# From the start of a block's path to the step below its last folded layer.
_SUBLAYER = re.compile(r".*\*[^/]*/[^/]+")

Namer = Callable[[Record], str]


class OpNames:
    """The names that the page gives to records. `contents` is categorised."""

    def __init__(self, contents: Contents, files: FileLabels) -> None:
        self.contents, self.files = contents, files
        self.ops = ops_of(replace(contents, group_by=None))
        self._rows = {id(record): number for number, op in enumerate(self.ops) for record in op.records}
        self._row_names = _distinct(names_and_kinds(self.ops))
        self._shorts = short_names(record.name for record in contents.records if is_imported_row(record))
        nodes = {_node_key(record): record for record in contents.records if "node" in record.labels}
        self._nodes = dict(zip(nodes, _distinct([label(r, "node") for r in nodes.values()]), strict=True))

    def op(self, record: Record) -> str:
        return self.short(record.name)

    def short(self, name: str) -> str:
        return self._shorts.get(name, name)

    def row(self, record: Record) -> str:
        return self._row_names[self._rows[id(record)]]

    def row_op(self, record: Record) -> Op:
        return self.ops[self._rows[id(record)]]

    def line(self, record: Record) -> str:
        return self.files.first_line(record.stack)

    def dimensions(self) -> Iterator[Dimension]:
        """Those that some record has a value for."""
        contents = self.contents
        samples = contents.samples.entries if contents.samples else ()
        other_names = {
            "line": sorted({self.files.line(sample.stack[0]) for sample in samples if sample.stack}),
            "scope": sorted({"/".join(time.path) for time in contents.scopes or ()}),
        }
        labels = sorted(label_names(contents), key=lambda name: name != contents.group_by)
        keys = [*_SEARCHED_FIRST, *GROUP_KEYS, *labels[:MOST_LABELS]]
        namers: dict[str, Namer] = {key: group_namer(contents, key) for key in keys}
        namers |= {"op": self.op, "line": self.line, ROW: self.row}
        is_folded = any(
            namers["block"](r) not in (namers["scope"](r), "(no block)") for r in contents.records
        )
        if not is_folded and contents.group_by != "block":
            del namers["block"]
        for key, name_of in namers.items():
            others = other_names.get(key, ())
            if others or key in ("op", ROW) or any(name_of(r) != f"(no {key})" for r in contents.records):
                yield Dimension(key, name_of, key in TREE_KEYS, others)
        if is_folded and any("*" in namers["block"](record) for record in contents.records):
            yield Dimension(SUBLAYER, lambda record: _sublayer(namers["block"](record)))
        if any(record.stack[1:] for record in contents.records):
            yield Dimension(STACK, self._stack)
        if self._nodes:
            yield Dimension(NODE, lambda record: self._nodes.get(_node_key(record)))
        if self._shorts:
            yield Dimension(FULL_NAME, lambda record: record.name)

    def _stack(self, record: Record) -> str:
        frames = [(frame.function, self.files.line(frame)) for frame in record.stack]
        return " ← ".join(f"{name} ({line})" if name else line for name, line in frames) or "(no stack)"


def _sublayer(block: str) -> str:
    return found[0] if (found := _SUBLAYER.match(block)) else block


def _node_key(record: Record) -> tuple[str | None, ...]:
    return record.name, record.device, *(label(record, name) for name in NODE_LABELS)


def _distinct(names: Sequence[str]) -> list[str]:
    """A name that comes again gets a number."""
    uses: Counter[str] = Counter()
    distinct = []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct
