"""llama.cpp's allocation CSV, the lanes of the map, and `opprof allocs`."""

import gzip
import itertools
import json
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opprof
from opprof.analysis.memory.lanes import lanes_of
from opprof.cli import main
from opprof.model.memory import Buffer, Tensor

HEADER = "tensor_id,tensor_view_src_id,tensor_view_offs,tensor_name,buffer_id,buffer_name,offset,size\n"
CSV = (
    HEADER + "0x10,(nil),0,norm-0,0xa0,CPU,0,100\n"
    "0x20,0x0,0,Qcur-0,0xa0,CPU,64,4000\n"
    "0x30,0x20,0,Qcur-0 (reshaped),0xa0,CPU,64,4000\n"
    "0x20,0x0,0,Qcur-0,0xa0,CPU,64,4000\n"
    "0x40,0000000000000000,0,cache_k_l0,0xb0,CPU,512,2048\n"
)
EXPECTED = [
    ("CPU", 4064, (("Qcur-0", 64, 4000), ("norm-0", 0, 100))),
    ("CPU", 2560, (("cache_k_l0", 512, 2048),)),
]


@pytest.fixture
def saved(tmp_path):
    def save(data):
        path = tmp_path / "allocs.csv"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


def buffers_in(path):
    return [(buffer.name, buffer.size, buffer.tensors) for buffer in opprof.load_allocations(path).buffers]


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n"),
        CSV.replace(",", ";"),
        CSV.replace(",", "\t").encode("utf-16"),
        CSV.replace(HEADER, HEADER.upper()).replace(",", ", "),
        "llama_model_load: done\n\n" + CSV.replace("\n", "\n\n"),
        CSV + CSV,
        CSV.replace(",4000", ',"4,000"').replace(",512", ",0x200"),
        "".join(",".join(line.split(",")[::-1]) + "\n" for line in CSV.splitlines()),
        gzip.compress(CSV.encode()),
    ],
    ids=["clean", "windows", "semicolons", "utf-16", "case", "log", "twice", "numbers", "reordered", "gzip"],
)
def test_views_and_repeats_are_dropped_however_it_is_saved(saved, data):
    assert buffers_in(saved(data)) == EXPECTED


def test_odd_rows_are_kept_or_named_in_a_note(saved):
    allocations = opprof.load_allocations(
        saved(
            HEADER + "0x1,(nil),0,a,0xa,CPU,0,8\n"
            "0x1,(nil),0,b,0xa,CPU,0,8\n"
            "0x1,(nil),0,a,0xa,CPU,16,8\n"
            "0x2,0x9,0,view,0xb,CUDA0,32,8\n"
            "0x3,(nil),0,nowhere,(nil),,0,8\n"
        )
    )
    assert [(b.name, b.size, len(b.tensors)) for b in allocations.buffers] == [
        ("CPU", 24, 2),
        ("CUDA0", 40, 0),
    ]
    assert ["listed again" in allocations.notes[0], "no buffer" in allocations.notes[1]] == [True, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CSV.replace(",offset", ""), "line 1: the table has no offset column"),
        (CSV.replace("512,2048", "512,n/a"), 'line 6: size is "n/a"'),
        (CSV.replace(",0,100", ",-8,100"), 'line 2: offset is "-8"'),
        (CSV.replace(",0,100", ",0.5,100"), "line 2: offset .* not a whole number"),
        (CSV.replace(",0,100", ",100"), "line 2: the row has 7 cells"),
        (HEADER, "lists no tensor"),
        ("", "it is empty"),
        ("a,b\n1,2\n", "neither a profile nor an allocation CSV"),
        ('{"format": "opprof", "version": 1, "records": []}', "record_memory=1"),
    ],
)
def test_a_bad_file_names_its_line_and_nothing_is_written(saved, tmp_path, capsys, data, message):
    with pytest.raises(opprof.ProfileFileError, match=message):
        opprof.load_allocations(saved(data))
    assert main(["allocs", str(saved(data)), "-o", str(tmp_path / "map.png")]) == 1
    assert capsys.readouterr().err.startswith("opprof: ")
    assert not (tmp_path / "map.png").exists()


def test_too_many_tensors_are_refused(saved, monkeypatch):
    monkeypatch.setattr("opprof.readers.llama_cpp.allocations.MAX_TENSORS", 3)
    with pytest.raises(opprof.ProfileFileError, match="line 6: there are more than 3"):
        opprof.load_allocations(saved(CSV))


def test_a_profile_keeps_the_size_that_its_engine_stated(saved):
    memory = {"buffers": [{"name": "CPU", "size_bytes": 999, "tensors": [["a", 0, 8], ["b", 8, 16]]}]}
    path = saved(json.dumps({"format": "opprof", "version": 1, "records": [], "memory": memory}))
    assert buffers_in(path) == [("CPU", 999, (("b", 8, 16), ("a", 0, 8)))]


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_the_command_lists_and_draws(saved, tmp_path, capsys, kind, start):
    pytest.importorskip("matplotlib")
    source = saved(CSV.replace("Qcur", "$\\frac<b>\x07"))
    assert main(["allocs", str(source), "-o", str(tmp_path / f"map.{kind}")]) == 0
    printed = capsys.readouterr().out
    assert [line.split()[:5] for line in printed.splitlines() if line.startswith("#")] == [
        ["#1", "CPU", "4.06", "kB", "4,064"],
        ["#2", "CPU", "2.56", "kB", "2,560"],
    ]
    assert "\x07" not in printed
    assert (tmp_path / f"map.{kind}").read_bytes().startswith(start)


def overlap(first, second):
    return first.offset < second.offset + second.size and second.offset < first.offset + first.size


@given(st.lists(st.builds(Tensor, st.just("t"), st.integers(0, 40), st.integers(0, 20)), max_size=30))
def test_each_tensor_takes_the_first_lane_with_room_largest_first(tensors):
    expected = []
    for tensor in sorted((t for t in tensors if t.size), key=lambda t: (-t.size, t.offset)):
        lane = next((lane for lane in expected if not any(overlap(tensor, other) for other in lane)), None)
        expected.append([tensor]) if lane is None else lane.append(tensor)
    assert [[bar.tensor for bar in lane] for lane in lanes_of(tensors, 30).lanes] == expected

    few, left_out = lanes_of(tensors, 2)
    assert len(few) <= 2
    assert sum(1 + bar.twins for bar in itertools.chain(left_out, *few)) == sum(map(len, expected))


def test_labels_do_not_collide_or_leave_the_page(tmp_path):
    pytest.importorskip("matplotlib")
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    from opprof.render.plots.memory_map import draw_map

    sizes = [4000 + 9000 * (number % 7) for number in range(90)]
    weights = [
        Tensor(f"blk.{n}.attn_output.weight", at, size)
        for n, (at, size) in enumerate(zip(itertools.accumulate([0, *sizes]), sizes, strict=False))
    ]
    reused = [Tensor(f"WWWW-{n}", n * 7919 % 30_000, 1000 + n * 31 % 9000) for n in range(400)]
    buffers = [Buffer("weights", tuple(weights)), Buffer("compute", tuple(reused)), Buffer("empty")]
    with mock.patch("opprof.render.plots.canvas.save_figure") as save:
        draw_map(buffers, tmp_path / "map.png")
    figure = save.call_args[0][0]
    renderer = FigureCanvasAgg(figure).get_renderer()
    texts = [text for axes in figure.axes for text in axes.texts]
    boxes = [text.get_window_extent(renderer) for text in texts]
    assert sum(text.get_gid() == "tensor" for text in texts) > 200
    assert not any(first.overlaps(second) for first, second in itertools.combinations(boxes, 2))
    assert all(figure.bbox.contains(box.x1, box.y0) for box in boxes)
