"""The tables that the page makes of op records, with the terminal's columns under each grouping."""

from collections.abc import Iterator, Sequence
from typing import Any

from opprof.analysis.graphs import NODE_KEYS
from opprof.analysis.table.view import View
from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.imported import KERNEL
from opprof.model.model_run import MODULE
from opprof.model.record import Record
from opprof.render.html import formulas as f
from opprof.render.html.dataset import Dataset, Dimension
from opprof.render.html.dimensions import FULL_NAME, NODE, ROW, TREE_KEYS, OpNames
from opprof.render.html.file_labels import FileLabels
from opprof.render.html.formulas import Column
from opprof.render.html.limits import LimitFigures
from opprof.render.html.node_columns import node_columns
from opprof.render.html.op_facts import SPREAD, facts_of
from opprof.render.html.op_figures import SHARE_NS, OpFigures, is_working
from opprof.render.html.op_marks import marks_of, slow_first_of
from opprof.render.html.sections import grouping
from opprof.render.text.details import kind_phrase
from opprof.render.text.grid import LIBRARY_LINE
from opprof.render.text.marks import MEANINGS, OTHER_LINES, MarkedOp, legend
from opprof.render.text.node_table import EXPLANATIONS

OPS_NAMED = 12
_IS_ROW = f.some(is_working)
_OF_FILTERED = f.figure(
    "%Filtered",
    f.over(SHARE_NS, f.over_filtered(SHARE_NS)),
    units.percent,
    meaning="the share of what passes the filter, where % is the share of all ops",
    adds=f.above(f.over_all(SHARE_NS), f.over_filtered(SHARE_NS)),
)
_OWN_SHARE = f.when(SHARE_NS, f.over(SHARE_NS, f.over_all(SHARE_NS)))
_OWN = Column(
    "Own%",
    _OWN_SHARE,
    f.known_or(f.worded(units.percent, _OWN_SHARE), ""),
    meaning="the share of a row's own ops, without the rows under it",
    is_of_own=True,
)


class OpTables:
    """`contents` is categorised. Its records have the usual dimensions, unless others are given."""

    def __init__(
        self, number: int, contents: Contents, files: FileLabels, dimensions: Sequence[Dimension] = ()
    ) -> None:
        self.contents = contents
        self.names = names = OpNames(contents, files)
        self.limits = LimitFigures(contents)
        self.dataset = Dataset(
            number, contents.records, dimensions or [*names.dimensions(), *self.limits.dimensions()]
        )
        self.figures = {kind: OpFigures(contents, self.limits, kind) for kind in (False, True)}
        self._slow_first = {kind: slow_first_of(figures) for kind, figures in self.figures.items()}
        self._figure_columns = {kind: self._with_marks(kind) for kind in self.figures}
        self.source = lambda record: names.line(record) if record.stack else None
        self.keys = [ROW, *filter(self._is_grouping, self.dataset.dimensions)]

    def groupings(self) -> Iterator[dict[str, Any]]:
        for key in self.keys:
            figures, by = self.figures[key != ROW], self.dimension_of(key)
            columns = self._figure_columns[key != ROW]
            if by == NODE:
                columns = node_columns(columns)
            else:
                texts = self.text_columns(key)
                # The time and its shares come early, as they matter most in a narrow window.
                late_titles = ("Ops", "FileName" if key in TREE_KEYS else LIBRARY_LINE)
                late = [column for column in texts if column.title in late_titles]
                at = columns.index(_OF_FILTERED) + 1
                shares = [*columns[:at], _OWN] if key in TREE_KEYS else columns[:at]
                columns = [*(c for c in texts if c not in late), *shares, *late, *columns[at:]]
            yield self.grouping(
                key, columns, is_relay=figures.only_hands_on, legend=EXPLANATIONS if by == NODE else ()
            )

    def grouping(self, key: str, columns: list[Column], **more: Any) -> dict[str, Any]:
        more = {"is_row": _IS_ROW, "rank": SHARE_NS, "share": self.figures[True].values["share_ns"], **more}
        return grouping(self.dataset, key, columns, keys=[self.dimension_of(key)], **more)

    def dimension_of(self, key: str) -> str:
        """Names alone repeat within a graph."""
        return NODE if key in NODE_KEYS and NODE in self.dataset.dimensions else key

    def text_columns(self, key: str) -> list[Column]:
        time_ns = self.figures[key != ROW].time_ns
        name_of = self.dataset.dimensions["op" if key == ROW else self.dimension_of(key)].name_of
        columns = [f.words("Name", f.first(name_of))]
        if key in TREE_KEYS:
            columns.append(_class_column(name_of))
        if key == ROW:
            columns.append(f.words("Type", f.first(self._kind)))
        elif key != "op":
            columns.append(f.words("Ops", self.op_names()))
        if key != "line":
            columns.append(self.file_column(time_ns))
        if key in (ROW, "op", "line", "function"):
            inside = f.costliest(_library_source, time_ns)
            columns.append(f.words(LIBRARY_LINE, f.known_or(f.in_best(self.source, time_ns, inside), inside)))
        return columns

    def op_names(self) -> f.Formula:
        return f.listing(self.dataset.dimensions["op"].name_of, SHARE_NS, OPS_NAMED)

    def file_column(self, time_ns: f.Formula) -> Column:
        source = f.among(is_working, f.costliest(self.source, time_ns))
        return f.words("FileName", source, signs=f.sign(OTHER_LINES, f.varies(self.source)))

    def inspector(self) -> dict[str, Any]:
        """What describes a selection: one row of the plain table, or a group."""
        full_name = f.unless(f.varies(self.names.op), f.first(self._full_name))
        facts = {
            kind: self.dataset.columns(
                [f.words("Full name", full_name), *facts_of(figures, self._slow_first[kind])]
            )
            for kind, figures in self.figures.items()
        }
        return {"opFacts": facts[False], "groupFacts": facts[True], "spread": self.dataset.formula(SPREAD)}

    def signs(self, view: View) -> list[tuple[str, str]]:
        """The legend. The page shows the entries for the signs that are on screen."""
        ran_once = [MarkedOp(op, "o", None) for op in self.names.ops if op.once]
        entries = [(sign, mark.meaning) for sign, mark in MEANINGS.items() if sign != "o"]
        entries += legend(view, ran_once, {}, with_source=False)
        order = list(MEANINGS)
        return sorted(entries, key=lambda entry: order.index(entry[0]))

    def _is_grouping(self, key: str) -> bool:
        if key in (ROW, NODE, FULL_NAME):
            return False
        return key in ("op", "line", KERNEL, self.contents.group_by) or len(self.dataset.names(key)) > 1

    def _with_marks(self, is_group: bool) -> list[Column]:
        figures = self.figures[is_group]
        marks = marks_of(figures, self._slow_first[is_group])
        signs = f.plus(*(f.sign(mark, condition) for mark, condition in marks.items()))
        following = {"TotalTime": Column("Marks", signs, "", signs, is_text=True), "%": _OF_FILTERED}
        return [c for column in figures.columns() for c in (column, following.get(column.title)) if c]

    def _kind(self, record: Record) -> str:
        return kind_phrase(self.names.row_op(record), brief=True)

    def _full_name(self, record: Record) -> str | None:
        return record.name if record.name != self.names.op(record) else None


def _class_column(path_of: f.Field) -> Column:
    """Empty if the name says it already, as an outermost layer's does."""

    def layer_class(record: Record) -> str | None:
        name = record.labels.get(MODULE)
        return None if name in (None, str(path_of(record)).rpartition("/")[2]) else str(name)

    return f.words("Class", f.known_or(f.listing(layer_class, SHARE_NS, 1), ""), is_of_own=True)


def _library_source(record: Record) -> str:
    """Not unknown where there is none, as the user's own call may be the costliest."""
    return record.library_source or ""
