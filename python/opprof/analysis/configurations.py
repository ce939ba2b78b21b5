"""Splits the records of ggml's graphs into parts that each have one speed: a phase of one configuration."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from opprof.model import units
from opprof.model.contents import Contents
from opprof.model.paths import distinct_ends
from opprof.model.record import Record

MODEL, THREADS, TEST, OPTIONS = "model", "threads", "test", "options"
CONFIGURATION_LABELS = (TEST, MODEL, THREADS, OPTIONS)
# llama-bench runs these, but does not time them.
UNTIMED_PHASES = ("warm-up", "depth")

_PHASES = ("prompt", "generation")

# A phase, and settings by name.
PartKey = tuple[str, tuple[tuple[str, str], ...]]


@dataclass(frozen=True)
class Part:
    """`settings` has the test, the model's short name, the threads and each option, where known."""

    phase: str
    settings: Mapping[str, str]
    contents: Contents

    def key(self, names: Collection[str]) -> PartKey:
        return self.phase, tuple(item for item in self.settings.items() if item[0] in names)


def label(record: Record, name: str) -> str:
    value = record.labels.get(name)
    return "" if value is None else str(value)


def parts_of(contents: Contents) -> list[Part]:
    """In the order in which the configurations ran. Untimed phases follow, and records of no phase."""
    records: dict[tuple[str, tuple[str, ...]], list[Record]] = {}
    called: dict[tuple[str, tuple[str, ...]], None] = {}
    for record in contents.records:
        phase = label(record, "phase")
        is_configured = record.library == "ggml" and phase not in UNTIMED_PHASES
        values = tuple(label(record, name) if is_configured else "" for name in CONFIGURATION_LABELS)
        records.setdefault((phase, values), []).append(record)
        if record.calls:
            called[phase, values] = None
    # Records of calls come in the order of their first use. Those of threads' counters may come anywhere.
    used = dict.fromkeys(values for _, values in (*called, *records))
    positions = {values: position for position, values in enumerate(used)}
    models = distinct_ends({model for _, model, _, _ in positions})

    def order(key: tuple[str, tuple[str, ...]]) -> tuple[bool, bool, int, int]:
        phase, values = key
        return not phase, phase in UNTIMED_PHASES, positions[values], (*_PHASES, phase).index(phase)

    parts = []
    for key in sorted(records, key=order):
        phase, (test, model, threads, options) = key
        settings = {TEST: test, MODEL: models[model], THREADS: threads}
        settings |= (option.partition("=")[::2] for option in options.split(", ") if option)
        known = {name: value for name, value in settings.items() if value}
        parts.append(Part(phase, known, replace(contents, records=tuple(records[key]))))
    return parts


def varying(parts: Sequence[Part]) -> list[str]:
    """The settings that tell parts of one phase apart. A prompt may well have more threads than a token."""
    by_phase: dict[str, list[Part]] = {}
    for part in parts:
        by_phase.setdefault(part.phase, []).append(part)
    return [
        name
        for name in dict.fromkeys(name for part in parts for name in part.settings)
        if any(len({part.settings.get(name) for part in alike}) > 1 for alike in by_phase.values())
    ]


def paired_parts(old: Contents, new: Contents) -> dict[PartKey, tuple[Part | None, Part | None]]:
    """Settings that are fixed within each side play no part: they may be what is being compared."""
    sides = parts_of(old), parts_of(new)
    phases = dict.fromkeys(part.phase for parts in sides for part in parts)
    names = {
        phase: {name for parts in sides for name in varying([p for p in parts if p.phase == phase])}
        for phase in phases
    }
    old_parts, new_parts = ({part.key(names[part.phase]): part for part in parts} for parts in sides)
    return {key: (old_parts.get(key), new_parts.get(key)) for key in new_parts | old_parts}


def settings_phrase(settings: Iterable[tuple[str, str]]) -> str:
    """As "tg16, tiny.gguf, 2 threads, flash_attn=1"."""

    def phrase(name: str, value: str) -> str:
        if name == THREADS and value.isdecimal():
            return units.counted(int(value[:9]), "thread")
        return value if name in (TEST, MODEL) else f"{name}={value}"

    return ", ".join(phrase(name, value) for name, value in settings)
