"""`Profile`, the immutable result of a run, and `load`."""

import os
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TextIO

from opprof.analysis.budget.lines import lines_of
from opprof.analysis.budget.scopes import scopes_of
from opprof.analysis.categories.assignment import category_of_name, with_rules
from opprof.analysis.categories.rules import read_rules
from opprof.analysis.findings import findings_of
from opprof.analysis.model_figures import generation_of, steps_of, total_flops
from opprof.analysis.ranks.balance import ranks_of, with_rank_labels
from opprof.analysis.ranks.folders import read_folder
from opprof.analysis.table.grouping import grouped
from opprof.analysis.table.ops import ops_of
from opprof.analysis.table.selection import selected
from opprof.analysis.table.summary import Summary, summarise
from opprof.analysis.table.view import View, checked_top, make_view
from opprof.model.budget import Line, Scope, ThreadCoverage
from opprof.model.contents import Contents
from opprof.model.file.reader import read_contents
from opprof.model.file.writer import write_contents
from opprof.model.finding import Finding
from opprof.model.frozen import FrozenDict
from opprof.model.imported import GpuTime, gpu_times
from opprof.model.memory import Memory
from opprof.model.model_run import Generation, Step
from opprof.model.op import Op
from opprof.model.ranks import Ranks
from opprof.model.record import Record
from opprof.render import extra_reports, reports
from opprof.render.exports import csv_table, frame
from opprof.render.exports.rows import to_rows
from opprof.render.text.category_reasons import category_reasons
from opprof.render.text.screen import screen_of, stream_for
from opprof.system.files import TRACE_EXTENSION, check_writable, extension_of, write_atomically
from opprof.system.imports import with_own_modules

__all__ = ["Finding", "Op", "Profile", "check_output_path", "load"]

EXTENSIONS = (TRACE_EXTENSION, ".json", ".html", ".md", ".csv")


@dataclass(frozen=True, repr=False)
class Profile:
    """What a run recorded, and every view of it. docs/reference/profile.md is the reference."""

    contents: Contents

    @classmethod
    @with_own_modules
    def from_json(cls, text: str | bytes) -> "Profile":
        return cls(read_contents(text, "the profile"))

    def to_json(self) -> str:
        return write_contents(self.contents)

    @property
    def records(self) -> tuple[Record, ...]:
        return self.contents.records

    @cached_property
    def ops(self) -> tuple[Op, ...]:
        """One for each op, dtypes, layout and device, or for each group; costliest first."""
        return ops_of(self.contents)

    @property
    def meta(self) -> FrozenDict:
        return self.contents.meta

    @property
    def flags(self) -> FrozenDict:
        return self.contents.flags

    @property
    def notes(self) -> tuple[str, ...]:
        return self.contents.notes

    @property
    def total_ns(self) -> float:
        """The ops' self time, summed."""
        return self._summary.total_ns

    @property
    def traffic_bytes(self) -> float | None:
        """Bytes read and written, as far as they are known."""
        return self._summary.traffic_bytes

    @property
    def flops(self) -> float | None:
        """The operations of all ops, as far as they are known."""
        return total_flops(self.contents)

    @property
    def generation(self) -> Generation | None:
        """A PyTorch model's tokens and times in prefill and decoding. See docs/reference/models.md."""
        return generation_of(self.contents)

    @property
    def steps(self) -> tuple[Step, ...]:
        """Each training step's time, and its wait for data."""
        return steps_of(self.contents)

    @property
    def coverage(self) -> float | None:
        """The part of the threads' wall time that was spent in recorded ops, from 0 to 1."""
        return self._summary.coverage

    @property
    def threads(self) -> tuple[ThreadCoverage, ...]:
        """Each thread, with its own coverage and budget."""
        return self._summary.threads

    @property
    def wall_ns(self) -> float | None:
        """How long the session ran, less pauses, extra runs and probes. Merged processes' are summed."""
        return self._summary.run_ns

    @property
    def budget(self) -> FrozenDict | None:
        """`wall_ns` by kind, for the thread that started the profiler. See docs/reference/profile.md."""
        return self._summary.budget

    @cached_property
    def lines(self) -> tuple[Line, ...]:
        """The user's lines, costliest first, each with the time of its ops and of all else."""
        return lines_of(self.contents)

    @cached_property
    def scopes(self) -> tuple[Scope, ...]:
        """Each scope's calls and wall time, whether or not an op ran in it."""
        return scopes_of(self.contents)

    @property
    def gpu_time(self) -> tuple[GpuTime, ...]:
        """For an imported trace, each GPU's time busy, idle and in communication."""
        return gpu_times(self.contents)

    @with_own_modules
    def with_categories(self, rules: str | os.PathLike[str]) -> "Profile":
        """A profile whose categories follow the rules in a TOML file, where one of them matches."""
        return Profile(with_rules(self.contents, read_rules(os.fsdecode(rules))))

    @with_own_modules
    def show_rules(self, *, top: int | None = 20, file: TextIO | None = None) -> None:
        """Prints which rule gave each of the `top` costliest ops its category."""
        stream = stream_for(file)
        stream.write(category_reasons(self.contents, checked_top(top), screen_of(stream)))

    def group_by(self, key: str) -> "Profile":
        """A profile whose ops are groups: by op, line, shape, scope, block, module and so on, or a label."""
        return Profile(grouped(with_rank_labels(self.contents, key), key))

    def ranks(self) -> Ranks:
        """Each rank's times, the straggler and who is missing. See docs/reference/ranks.md."""
        return ranks_of(self.contents)

    def where(self, /, **groups: object) -> "Profile":
        """Only the records of these groups, as in `where(phase="generation", layer=0)`."""
        contents = self.contents
        for key, value in groups.items():
            contents = selected(contents, key, value)
        return Profile(contents)

    def rows(self, sort_key: str = "TotalTime", *, hide_relay: bool | None = None) -> list[list[str]]:
        """The header, then every row, largest first. An unknown figure is the empty string."""
        return to_rows(self._view(sort_key, hide_relay))

    @with_own_modules
    def report(
        self,
        sort_key: str = "TotalTime",
        *,
        by: str | None = None,
        top: int | None = 20,
        hide_relay: bool | None = None,
        details: bool = False,
        file: TextIO | None = None,
    ) -> list[list[str]]:
        """Prints the first `top` rows as a table, and returns all the rows."""
        top = checked_top(top)
        view = (self if by is None else self.group_by(by))._view(sort_key, hide_relay)
        stream = stream_for(file)
        reports.print_report(view, top, stream, details)
        return to_rows(view)

    @with_own_modules
    def report_cache(
        self,
        sort_key: str = "CheckTimes",
        *,
        by: str | None = None,
        top: int | None = 20,
        file: TextIO | None = None,
    ) -> list[list[str]]:
        """As `report`, for the misses that `record_cache` modelled. See docs/reference/cache.md."""
        shown = self if by is None else self.group_by(by)
        return extra_reports.report_cache(shown.contents, shown.ops, sort_key, top, file)

    @property
    def memory(self) -> Memory | None:
        """What `record_memory` kept. docs/reference/memory.md is the reference."""
        return self.contents.memory

    @with_own_modules
    def report_memory(
        self,
        sort_key: str = "AtPeak",
        *,
        by: str | None = None,
        top: int | None = 20,
        file: TextIO | None = None,
    ) -> list[list[str]]:
        """As `report`, for the bytes that each op and line allocated, and held at the peak."""
        return extra_reports.report_memory(self.contents, sort_key, by, top, file)

    @with_own_modules
    def plot_memory(self, path: str | os.PathLike[str]) -> None:
        """Draws the live bytes over time, and what was alive at the peak, as PDF, PNG or SVG."""
        extra_reports.plot_memory(self.contents, path)

    def findings(self) -> list[Finding]:
        """Changes that should save time, the largest saving first. See docs/reference/findings.md."""
        return findings_of(self.contents)

    @with_own_modules
    def plot_roofline(self, path: str | os.PathLike[str]) -> None:
        """Draws the costliest ops against the machine's limits, as PDF, PNG or SVG."""
        from opprof.render.plots.roofline import plot_roofline

        plot_roofline(self.contents, self.ops, path)

    @with_own_modules
    def to_markdown(self, sort_key: str = "TotalTime", *, hide_relay: bool | None = None) -> str:
        return reports.to_markdown(self._view(sort_key, hide_relay))

    @with_own_modules
    def to_html(self, sort_key: str = "TotalTime", *, hide_relay: bool | None = None) -> str:
        """One self-contained page. docs/reference/html.md describes it."""
        return reports.to_html(self._view(sort_key, hide_relay))

    @with_own_modules
    def to_csv(self, sort_key: str = "TotalTime", *, hide_relay: bool | None = None) -> str:
        return csv_table.to_csv(self._view(sort_key, hide_relay))

    @with_own_modules
    def to_chrome_trace(self) -> str:
        """The timeline, for Perfetto. It needs `record_timeline`."""
        from opprof.render.exports.chrome_trace import to_chrome_trace

        return to_chrome_trace(self.contents)

    @with_own_modules
    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with one row for each of `ops`."""
        return frame.to_pandas(self.ops)

    @with_own_modules
    def save(
        self,
        path: str | os.PathLike[str],
        sort_key: str = "TotalTime",
        *,
        by: str | None = None,
        hide_relay: bool | None = None,
    ) -> None:
        """Writes the format that the extension names. The options shape HTML, Markdown and CSV only."""
        extension = extension_of(path, EXTENSIONS)
        if extension == ".json":
            text = self.to_json()
        elif extension == TRACE_EXTENSION:
            text = self.to_chrome_trace()
        else:
            shown = self if by is None else self.group_by(by)
            write = {".html": shown.to_html, ".md": shown.to_markdown, ".csv": shown.to_csv}[extension]
            text = write(sort_key, hide_relay=hide_relay)
        write_atomically(os.fsdecode(path), text)

    def __repr__(self) -> str:
        rows = "ops" if self.contents.group_by is None else f"groups by {self.contents.group_by}"
        return f"<Profile: {len(self.ops):,} {rows}, {self.total_ns:,.0f} ns>"

    @with_own_modules
    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        return reports.display_bundle(self._view("TotalTime", None), 20)

    def __reduce__(self) -> tuple[type["Profile"], tuple[Contents]]:
        # Leaves the cached views behind.
        return Profile, (self.contents,)

    @cached_property
    def _summary(self) -> Summary:
        return summarise(self.contents)

    def _view(self, sort_key: str, hide_relay: bool | None) -> View:
        return make_view(self.contents, self._summary, self.ops, sort_key, hide_relay)


@with_own_modules
def load(
    path: str | os.PathLike[str],
    *,
    ops: str | None = None,
    categories: str | os.PathLike[str] | None = None,
    gpu: str | None = None,
    context: bool = False,
) -> Profile:
    """Reads a profile, another tool's file, or a folder of either. See docs/reference/vendor-files.md."""
    from opprof.model.gpu_peaks import with_gpu, with_published_peaks
    from opprof.readers.formats import read_file
    from opprof.readers.request import Request

    rules = () if categories is None else read_rules(os.fsdecode(categories))
    read = partial(read_file, request=Request(ops, lambda name: category_of_name(name, rules), context))
    name = os.fsdecode(path)
    contents = read_folder(name, read) if os.path.isdir(name) else read(name)
    # Each rank's file has the peaks of its own GPU only, so a folder gets them anew.
    contents = with_published_peaks(contents) if gpu is None else with_gpu(contents, gpu)
    return Profile(with_rules(contents, rules) if rules else contents)


def check_output_path(path: str | os.PathLike[str]) -> None:
    """Raises now what `Profile.save` would raise for an unknown extension or a folder it cannot write to."""
    extension_of(path, EXTENSIONS)
    check_writable(os.fsdecode(path))
