"""A table that went through a spreadsheet or Windows reads as it did before."""

import csv
import gzip

import pytest
from vendor_texts import DISPATCHES, GRAPH, NSYS_IN_MICROSECONDS, ROCPROF_STATS, as_csv, totals

from opprof import ProfileFileError


def numbers(rows, thousands, point):
    marks = str.maketrans({",": thousands, ".": point})
    return [[cell if isinstance(cell, str) else f"{cell:,}".translate(marks) for cell in row] for row in rows]


RESAVED = {
    "semicolons and decimal commas": lambda rows: as_csv(numbers(rows, "", ","), ";"),
    "decimal commas in quotes": lambda rows: as_csv(numbers(rows, "", ",")),
    "thousands commas": lambda rows: as_csv(numbers(rows, ",", ".")),
    "thousands points": lambda rows: as_csv(numbers(rows, ".", ","), ";"),
    "thousands spaces": lambda rows: as_csv(numbers(rows, "\u202f", ","), ";"),
    "thousands apostrophes": lambda rows: as_csv(numbers(rows, "'", "."), ";"),
    "Windows-1252": lambda rows: (
        as_csv(numbers(rows, "\xa0", ","), ";").replace("(us)", "(µs)").encode("cp1252")
    ),
    "a BOM": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "UTF-16 with tabs": lambda rows: as_csv(rows, "\t").replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a BOM": lambda rows: as_csv(rows).encode("utf-16-be"),
    "no-break spaces": lambda rows: as_csv(rows).replace(" ", "\xa0"),
    "CR": lambda rows: as_csv(rows).replace("\n", "\r"),
    "no last line end": lambda rows: as_csv(rows).rstrip(),
    "gzip": lambda rows: gzip.compress(as_csv(rows).encode()),
    "all in quotes": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "reversed columns": lambda rows: as_csv([row[::-1] for row in rows]),
    "capitals": lambda rows: as_csv([[name.upper() for name in rows[0]], *rows[1:]]),
    "empty columns": lambda rows: as_csv([["", *row, ""] for row in rows]),
    "title and empty rows": lambda rows: (
        "sep=,\n" + as_csv([["Run 7", "May"], [], rows[0], [""] * 5, *rows[1:], [" "]])
    ),
    "a row of totals": lambda rows: as_csv([*rows, ["Total", *[1] * (len(rows[0]) - 1)]]),
    "a code fence": lambda rows: f"```csv\n{as_csv(rows)}```",
}


@pytest.mark.parametrize("change", RESAVED)
@pytest.mark.parametrize(
    "rows", [ROCPROF_STATS, NSYS_IN_MICROSECONDS, DISPATCHES, GRAPH], ids=["stats", "nsys", "trace", "graph"]
)
def test_the_result_is_the_same(load, rows, change):
    clean, resaved = load(as_csv(rows)), load(RESAVED[change](rows))
    assert len(clean.records) == len(rows) - 1
    assert (resaved.records, resaved.gpu_time) == (clean.records, clean.gpu_time)


def test_a_number_that_could_be_two_is_refused(load):
    with pytest.raises(
        ProfileFileError, match=r'line 2: Total Time \(us\) is "1,234", which may be 1.234 or 1234'
    ):
        load("Total Time (us);Instances;Name\n1,234;2;k\n")


def test_other_cells_settle_such_a_number(load):
    text = "Time (%);Total Time (us);Instances;Name\n{};1,234;2;k\n"
    assert totals(load(text.format("100,0"))) == {"k": (2, 1234)}
    assert totals(load(text.format("100.0"))) == {"k": (2, 1_234_000)}


def test_timestamps_that_a_spreadsheet_rounded(load):
    with pytest.raises(ProfileFileError, match=r"line 2: BeginNs .* a spreadsheet has rounded"):
        load("KernelName,BeginNs,EndNs\nk,7.69537E+14,7.69537E+14\n")
    with_durations = load("KernelName,BeginNs,EndNs,DurationNs\nk,7.69537E+14,7.69537E+14,7600\n")
    assert (totals(with_durations), with_durations.gpu_time) == ({"k": (1, 7600)}, ())
    assert "rounded" in load("Name,Calls,TotalDurationNs\nk,1,1.23457E+11\n").notes[0]
