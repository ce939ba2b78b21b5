"""Reading and writing the versioned file."""

import errno
import gc
import json
import os

import pytest

from made_profiles import VERSION_1, document, printed, profile_of, record
from opprof import diff, merge
from opprof.errors import ProfileFileError, UsageError
from opprof.model.file.decoding import MAX_FILE_BYTES
from opprof.profile import Profile, check_output_path, load


def test_a_version_1_file_stays_readable():
    profile = load(VERSION_1)
    saved = json.loads(VERSION_1.read_text())["records"]
    assert profile.total_ns == sum(entry["self_ns"] for entry in saved)
    top = profile.ops[0]
    assert (top.name, top.layout, top.calls, top.flops) == ("matmul", "strided", 100, 200 * 784 * 1024 * 256)
    assert top.source == "/home/ada/project/examples/mlp.py:34"
    assert profile.threads[0].coverage == pytest.approx(0.962)


@pytest.mark.parametrize("by", [None, "line"])
def test_save_and_load_give_an_equal_profile(tmp_path, by):
    profile = load(VERSION_1).group_by(by) if by else load(VERSION_1)
    profile.save(tmp_path / "RUN.JSON")
    loaded = load(tmp_path / "RUN.JSON")
    assert (loaded, loaded.ops) == (profile, profile.ops)


def test_unknown_sections_and_keys_survive():
    new = {"later": {"a": [1, None, {"b": 2.5}]}, "nothing": None, "extra": 1}
    frames = [{"file": "unused.py", **new}, {"file": "a.py"}, {"file": "a.py"}]
    peek = [{"device": "cpu", "size_class": 1, **new}]
    sections = {"session": new, "meta": new, "flags": new, "threads": [{"id": 1, **new}], "peek": peek}
    saved = json.loads(profile_of(record(stack=[2], **new), frames=frames, **sections, **new).to_json())
    firsts = [saved[name][0] for name in ("records", "threads", "peek")]
    for part in (saved, saved["session"], saved["meta"], saved["flags"], *firsts):
        assert {key: part[key] for key in new} == new
    assert saved["frames"] == frames


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_windows_encodings_read_the_same_under_any_name(tmp_path, encoding):
    text = json.dumps(document(record("加é")), indent=1, ensure_ascii=False)
    (tmp_path / "run.txt").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert load(tmp_path / "run.txt") == Profile.from_json(text)


def with_record(**fields):
    return json.dumps(document(record(), {**record(), **fields})).encode()


DAMAGE = {
    "is empty": b" \n",
    "no format that opprof knows": b"Name;Age\nadd;1\n",
    "gzip data is damaged": b"\x1f\x8b\x07" + bytes(20),
    "JSON, but not an opprof profile": b'{"events": []}',
    "line 2, column 1: the JSON is damaged": b'{"format":\n?, "version": 1}',
    "not valid UTF-8": b'{"format": "\xe9 opprof"}',
    "version is missing": b'{"format": "opprof"}',
    'version is "1", not a version': b'{"format": "opprof", "version": "1"}',
    "version 2, newer than": b'{"format": "opprof", "version": 2, "records": 7}',
    "records is missing": b'{"format": "opprof", "version": 1}',
    "records[1].name is missing": with_record(name=None),
    'records[1].calls is "ten", not a number': with_record(calls="ten"),
    "records[1].calls is true": with_record(calls=True),
    "records[1].total_ns is -1": with_record(total_ns=-1),
    "records[1].flops is NaN": with_record(flops=float("nan")),
    "records[1].bytes_in is 1000": with_record(bytes_in=10**400),
    "records[1].stack[0] is 3, not an index": with_record(stack=[3]),
    "records[1].stack[1] is -1": with_record(stack=[0, -1]),
    "records[1].histogram[0] is a list, not a pair": with_record(histogram=[[1]]),
    "records[1].counters.gil_ns is": with_record(counters={"gil_ns": "x"}),
    "records[1].later is Infinity": with_record(later=float("inf")),
    "threads[1] repeats the id 1": json.dumps(document(threads=[{"id": 1}] * 2)).encode(),
    "nested more than 64 deep": with_record(later=json.loads("[" * 70 + "]" * 70)),
    "nested": b'{"a":' + b"[" * 200_000 + b"]" * 200_000 + b"}",
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named_with_its_file(tmp_path, cause):
    (tmp_path / "bad.json").write_bytes(DAMAGE[cause])
    with pytest.raises(ProfileFileError) as caught:
        load(tmp_path / "bad.json")
    assert str(caught.value).startswith(str(tmp_path / "bad.json"))
    assert cause in str(caught.value)


def test_a_large_profile_leaves_the_programs_garbage_collector_alone(tmp_path, monkeypatch):
    changes = []
    for name in ("disable", "enable", "freeze", "unfreeze", "set_threshold", "collect"):
        monkeypatch.setattr(gc, name, lambda *_, name=name: changes.append(name))
    profile_of(*(record(f"op{index}") for index in range(300))).save(tmp_path / "run.json")
    profile = merge(tmp_path)
    assert "op0" in printed(profile) and profile.to_html() and diff(profile, profile).rows
    assert changes == []


def test_a_file_cut_anywhere_is_called_cut_off():
    text = json.dumps(document(record("é", relay=False, flops=None, first_ns=1.5e30), meta={"a": {}}))
    for data in (text.encode(), text.replace("\\u00e9", "é").encode()):
        for length in range(1, len(data)):
            with pytest.raises(ProfileFileError, match="cut off"):
                Profile.from_json(data[:length])


def test_files_that_cannot_be_read(tmp_path):
    with open(tmp_path / "huge.json", "wb") as sparse:
        sparse.write(b'{"format": "opprof", "version": 1, "records": [')
        sparse.truncate(MAX_FILE_BYTES + 1)
    for name, cause in [
        ("none.json", "No such file"),
        ("", "holds no profile"),
        ("huge.json", "larger than"),
    ]:
        with pytest.raises(ProfileFileError, match=cause):
            load(tmp_path / name)
    (tmp_path / "huge.json").unlink()


@pytest.mark.parametrize("act", [check_output_path, profile_of().save], ids=["check", "save"])
def test_bad_output_paths_are_refused(tmp_path, act):
    with pytest.raises(UsageError, match=r"\.json, .*\.md, \.csv"):
        act(tmp_path / "run.xlsx")
    with pytest.raises(ProfileFileError, match="there is no folder"):
        act(tmp_path / "missing" / "run.json")
    (tmp_path / "folder.json").mkdir()
    with pytest.raises(ProfileFileError, match="it is a folder"):
        act(tmp_path / "folder.json")
    assert os.listdir(tmp_path) == ["folder.json"]


def test_an_unwritable_folder_is_refused(tmp_path, monkeypatch):
    # Modes would not stop a test that runs as root.
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(ProfileFileError, match="not writable"):
        check_output_path(tmp_path / "run.json")


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "run.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(ProfileFileError, match=r"run\.json: No space left"):
        profile_of().save(tmp_path / "run.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_saving_keeps_a_link_and_the_files_mode(tmp_path):
    (tmp_path / "real.json").touch(mode=0o640)
    (tmp_path / "link.json").symlink_to("real.json")
    profile_of().save(tmp_path / "link.json")
    assert load(tmp_path / "real.json") == profile_of()
    assert (tmp_path / "real.json").stat().st_mode & 0o777 == 0o640
