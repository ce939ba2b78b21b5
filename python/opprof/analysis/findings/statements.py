"""Joins the user's costly statements with what was recorded and sampled on their lines."""

import ast
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from opprof.analysis.findings.code.calls import Call, as_call, common_name, is_plain
from opprof.analysis.findings.code.changes import is_fixed_in_loop
from opprof.analysis.findings.code.draft import Draft
from opprof.analysis.findings.code.flow import constant_of, uses_of
from opprof.analysis.findings.code.module import Module, last_own_line, own_parts
from opprof.analysis.findings.operands import (
    FOREIGN,
    OTHER_FORMS,
    WITH_GRADIENTS,
    Array,
    Value,
    described_by,
    form_of,
)
from opprof.analysis.findings.sites import SCIPY, Site
from opprof.analysis.traits import ARRAY_LIBRARIES, TORCH, package_of
from opprof.model.contents import Contents
from opprof.model.record import Frame, Record
from opprof.model.samples import Sample
from opprof.model.sources import source_lines

# The kinds of sample that a change to the line can do away with.
WORKING = ("python", "native")
_STEPS_FOLLOWED = 2
_COMMUTING = "add", "multiply", "less", "less_equal", "greater", "greater_equal", "equal", "not_equal"


@dataclass
class Activity:
    """What ran on some lines."""

    records: list[Record] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    samples: list[Sample] = field(default_factory=list)

    @classmethod
    def joined(cls, parts: Iterable["Activity"]) -> "Activity":
        whole = cls()
        for part in parts:
            whole.records += part.records
            whole.sites += part.sites
            whole.samples += part.samples
        return whole

    @property
    def outside_ns(self) -> float:
        """The time at work outside ops."""
        return sum(sample.ns for sample in self.samples)

    @property
    def time_ns(self) -> float:
        return sum(map(paid_ns, self.records)) + self.outside_ns

    @property
    def has_gradients(self) -> bool:
        """Whether autograd follows an operand. An optimiser may then change it, unseen by the source."""
        return self.counts(WITH_GRADIENTS)

    @property
    def has_backward(self) -> bool:
        return any(record.labels.get("phase") == "backward" for record in self.records)

    @property
    def dtypes(self) -> set[str]:
        return {dtype for record in self.records for dtype in record.dtypes or ()}

    def counts(self, counter: str) -> bool:
        return any(record.counters.get(counter) for record in self.records)

    def only(self, *ops: str) -> "Activity":
        """By their common names."""
        return Activity([r for r in self.records if common_name(r.name) in ops], self.sites_of(*ops))

    def sites_of(self, *ops: str) -> list[Site]:
        """By their common names, costliest first."""
        return sorted((site for site in self.sites if site.op in ops), key=lambda site: -site.time_ns)


@dataclass(frozen=True)
class Statement:
    """For a compound statement, its header."""

    file: str
    module: Module
    node: ast.stmt
    ran: Activity

    @cached_property
    def nodes(self) -> list[ast.AST]:
        """The outer ones first."""
        return [self.node, *(node for part in own_parts(self.node) for node in ast.walk(part))]

    def calls(self, *names: str) -> list[Call]:
        return [call for node in self.nodes if (call := as_call(self.module, node, *names))]

    def only_call(self, *names: str) -> Call | None:
        """None if there are several, as a record does not tell which of them it is for."""
        calls = self.calls(*names)
        return calls[0] if len(calls) == 1 else None

    def draft(self, *read: Site) -> Draft:
        """`read` are the sites whose operands the code is made for. It gives no rewrite if those vary."""
        return Draft(self.module, self.node, is_valid=all(map(self.is_uniform, read)))

    def is_uniform(self, site: Site) -> bool:
        """Whether each call of the site's op in the source always had operands of one form."""
        records = [
            record
            for record in self.ran.records
            if record.name == site.name and not record.relay and record.labels.get("phase") != "backward"
        ]
        calls = self.calls(site.op)
        # Of several, one that may not have run leaves room for another to have had two forms.
        may_skip = len(calls) > 1 and any(isinstance(node, ast.IfExp | ast.BoolOp) for node in self.nodes)
        if may_skip or Activity(records).counts(OTHER_FORMS):
            return False
        return len({form for record in records for form in _forms_of(record)}) <= max(1, len(calls))

    def operands_of(self, call: Call, site: Site) -> list[tuple[ast.expr, Value]]:
        """Each argument with what was recorded for it. Empty if that cannot be told."""
        arguments, inputs = call.arguments, site.operands.inputs
        has_number_last = (
            len(inputs) > 1 and isinstance(inputs[0], Array) and not isinstance(inputs[1], Array)
        )
        if has_number_last and call.name in _COMMUTING and isinstance(call.node, ast.BinOp | ast.Compare):
            # PyTorch turns `2 * x` round, and so does NumPy if `x` is a temporary.
            left, right = (constant_of(self.module, side) for side in arguments)
            if left is not None:
                arguments = arguments[::-1]
            elif right is None and (site.library == TORCH or not is_plain(arguments[1])):
                return []
        return list(zip(arguments, inputs, strict=False))

    def is_fixed(self, node: ast.expr) -> bool:
        """Whether it has the same value on each turn of its loop."""
        return not self.ran.has_gradients and is_fixed_in_loop(self.module, node)

    def has_foreign_operands(self, *expected: str) -> bool:
        """Whether it met a subclass, or an object of any package but those `expected`, such as a Series.

        Their ops mean other things: they skip masked elements or NaN, align labels, or multiply matrices.
        """
        spelled = {call.name for call in self.calls()}
        for record in self.ran.records:
            package = record.library_source and package_of(record.library_source)
            is_spelled = common_name(record.name) in spelled
            if package not in (None, SCIPY, *ARRAY_LIBRARIES):
                is_foreign = is_spelled and package not in expected
            elif is_spelled and record.name in ("array", "asarray"):
                # The line makes a plain array of it.
                is_foreign = False
            else:
                # PyTorch's dtypes tell of its own kinds of tensor, as in `sparse float32`.
                is_foreign = bool(record.counters.get(FOREIGN)) or " " in "".join(record.dtypes or ())
            if is_foreign:
                return True
        return False


def _forms_of(record: Record) -> list[Hashable]:
    """Of a small call, only the dtypes are known."""
    # PyTorch has its axes among the inputs.
    with_numbers = record.category in ("reduction", "sort")
    return [
        (
            form_of(it.inputs, with_numbers),
            *(form_of(it.options.get(name), True) for name in ("axis", "axes")),
        )
        for it in described_by(record.counters)
    ] or [record.dtypes]


def paid_ns(record: Record) -> float:
    return record.share_ns if record.program_ns is None else record.program_ns


class Statements:
    """A file is parsed only when a rule asks for one of its lines."""

    def __init__(self, contents: Contents, sites: Sequence[Site]) -> None:
        self._contents = contents
        self._files: dict[str, Module | None] = {}
        self._frames: dict[tuple[str, int], Frame] = {}
        self._statements: dict[ast.stmt, Statement] = {}
        self._by_line: dict[tuple[str, int], Statement | None] = {}
        self._lines: dict[tuple[str, int], Activity] = {}
        for record in contents.records:
            self._activity(record.stack).records.append(record)
        for site in sites:
            self._activity(site.record.stack).sites.append(site)
        for sample in contents.samples.entries if contents.samples else ():
            if sample.kind in WORKING:
                self._activity(sample.stack).samples.append(sample)

    def costing(self, least_ns: float) -> list[Statement]:
        """Those with a line that takes this long, and those that use their results. Costliest first."""
        found = (self._at(place) for place, ran in self._lines.items() if ran.time_ns >= least_ns)
        distinct = {statement.node: statement for statement in found if statement}
        for _ in range(_STEPS_FOLLOWED):
            distinct |= {user.node: user for it in distinct.values() for user in self._users(it)}
        return sorted(distinct.values(), key=lambda statement: -statement.ran.time_ns)

    def calling(self, *names: str, or_op: str) -> list[Statement]:
        """Those, however cheap, that may call such a function, or that ran an op whose name ends so."""
        calls = tuple(f"{name}(" for name in names)
        found = (
            self._at(place)
            for place, frame in self._frames.items()
            if any(call in (frame.text or "") for call in calls)
            or any(
                record.name.endswith(or_op) or record.name in names for record in self._lines[place].records
            )
        )
        return list({statement.node: statement for statement in found if statement}.values())

    def of(self, site: Site) -> Statement | None:
        return self.at(site.record.stack[0])

    def at(self, frame: Frame) -> Statement | None:
        return self._at((frame.file, frame.line or 0))

    def whole_file(self, file: str) -> Module | None:
        """None unless the file is still the one that ran."""
        if file not in self._files:
            lines = source_lines(self._contents, file)
            self._files[file] = Module.of_file(lines) if lines else None
        return self._files[file]

    def holding(self, node: ast.AST, near: Statement) -> Statement:
        """The statement of a node in the same file."""
        return self._statement(near.file, near.module, near.module.statement_of(node))

    def on_lines(self, file: str, lines: Iterable[int]) -> list[Statement]:
        """Only those that ran an op or were sampled."""
        found = (self._at((file, line)) for line in lines)
        return list({statement.node: statement for statement in found if statement}.values())

    def ran_at(self, site: Site) -> Activity:
        frame = site.record.stack[0]
        return self.ran_in(frame.file, [frame.line or 0])

    def ran_in(self, file: str, lines: Iterable[int]) -> Activity:
        return Activity.joined(filter(None, (self._lines.get((file, line)) for line in lines)))

    def _users(self, statement: Statement) -> list[Statement]:
        node, module = statement.node, statement.module
        uses = uses_of(module, node.value) if isinstance(node, ast.Assign) else []
        nodes = (module.statement_at(use.lineno) for use in uses if len(uses) <= 2)
        return [self._statement(statement.file, module, node) for node in nodes if node]

    def _activity(self, stack: Sequence[Frame]) -> Activity:
        if not stack or not stack[0].line:
            return Activity()
        place = stack[0].file, stack[0].line
        if place not in self._lines:
            self._lines[place] = Activity()
        if stack[0].text is not None:
            self._frames[place] = stack[0]
        return self._lines[place]

    def _at(self, place: tuple[str, int]) -> Statement | None:
        if place not in self._by_line:
            module = self._module_of(self._frames[place]) if place in self._frames else None
            node = module and module.statement_at(place[1])
            self._by_line[place] = self._statement(place[0], module, node) if module and node else None
        return self._by_line[place]

    def _statement(self, file: str, module: Module, node: ast.stmt) -> Statement:
        if node not in self._statements:
            ran = self.ran_in(file, range(node.lineno, last_own_line(node) + 1))
            self._statements[node] = Statement(file, module, node, ran)
        return self._statements[node]

    def _module_of(self, frame: Frame) -> Module | None:
        """The file if it is still the one that ran, or else the one line that the profile holds."""
        text, line = frame.text or "", frame.line or 0
        module = self.whole_file(frame.file)
        if module and module.line(line).strip().startswith(text.removesuffix("…")):
            return module
        self._files[frame.file] = None
        return Module.of_line(text, line)
