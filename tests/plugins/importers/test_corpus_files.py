import bz2
import gzip
import hashlib
import io
import lzma
import os
import struct
import tarfile
import zipfile
from compression import zstd
from random import Random

import pytest

from coach_plugins.importers import limits
from coverage_coach import CoachError, format_scenario, in_baseline_harness

CONNECT = bytes.fromhex("100d00044d5154540402003c000163")
PING, DISCONNECT = b"\xc0\x00", b"\xe0\x00"


def replayable(*records, order="<"):
    return b"".join(struct.pack(f"{order}I", len(record)) + record for record in records)


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def as_tar(files):
    out = io.BytesIO()
    with tarfile.open(fileobj=out, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return out.getvalue()


def as_zip(files, method=zipfile.ZIP_DEFLATED):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


AFLNET = {
    "queue/id:000000,orig:seed": CONNECT + DISCONNECT + PING,
    "queue/id:000001,src:000000,op:havoc": CONNECT + PING,
    # The server hung up before the seed's last packet, so AFLNet saved it without.
    "replayable-queue/id:000000,orig:seed": replayable(CONNECT, DISCONNECT),
    "replayable-queue/id:000001,src:000000,op:havoc": replayable(CONNECT + PING),
    "replayable-new-ipsm-paths/id:0-32:new": replayable(CONNECT, DISCONNECT),
    "replayable-crashes/id:000000,sig:11": replayable(CONNECT, b"", PING + PING),
    "replayable-crashes/README.txt": b"Command line used to find this crash:\n",
    "regions/id:000000,orig:seed": b"Region 0 - Start: 0, End: 14\n",
    "responses-ipsm/id:id:000000,orig:seed": replayable(b"\x20\x02\0\0"),
    "queue/.state/auto_extras/auto_000000": b"\x01\x02\x03",
    "fuzz_bitmap": b"\xff" * 64,
    "fuzzer_stats": b"start_time : 1\n",
    "ipsm.dot": b"digraph g {}\n",
    "queue/.DS_Store": b"\0\0\0\1Bud1",
    "__MACOSX/queue/._id:000000,orig:seed": b"\0\x05\x16\x07",
}
AFLNET_INPUTS = [CONNECT + DISCONNECT + PING, CONNECT + PING, CONNECT + PING + PING]


def test_an_aflnet_folder_gives_each_input_once(imported, tmp_path):
    found = imported(write(tmp_path, AFLNET))
    assert (list(found.inputs.values()), found.skipped) == (AFLNET_INPUTS, {})


@pytest.mark.parametrize(
    "pack",
    [
        as_tar,
        as_zip,
        lambda files: gzip.compress(as_tar(files)),
        lambda files: zstd.compress(as_tar(files)),
        lambda files: as_zip(files, zipfile.ZIP_ZSTANDARD),
        lambda files: bz2.compress(as_tar(files)),
        lambda files: lzma.compress(as_tar({f"./{name}": files[name] for name in files})),
        lambda files: as_zip({name.replace("/", "\\"): files[name] for name in files}),
        lambda files: as_zip(
            {name.replace(":", "_"): files[name] for name in files if "/id:id" not in name}
        ),
        lambda files: as_zip({"inner.tgz": gzip.compress(as_tar({"deep.zip": as_zip(files)}))}),
    ],
)
def test_an_archive_gives_what_its_folder_does(imported, tmp_path, pack):
    found = imported(write(tmp_path, {"packed": pack(dict(reversed(AFLNET.items())))}) / "packed")
    assert (list(found.inputs.values()), found.skipped) == (AFLNET_INPUTS, {})


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("folder", ["replayable-queue", "picked"])
def test_replayable_files_alone_lose_their_lengths(imported, tmp_path, folder, order):
    write(tmp_path, {f"{folder}/one": replayable(CONNECT + PING, DISCONNECT, order=order)})
    assert imported(tmp_path / folder).inputs == {f"{folder}/one": CONNECT + PING + DISCONNECT}


def test_what_a_fuzzer_named_is_an_input_whatever_it_looks_like(imported, tmp_path):
    odd = [b"plain text", b"\x1f\x8b\x08junk", b"{}", b"\x7fELF", b"PK\x03\x04", b"\0" * 8]
    files = {
        "main/queue/id:000000,time:0,execs:0,orig:seed.json": odd[0],
        "main/crashes/id:000000,sig:11,src:000000": odd[1],
        "second/hangs/id:000000,src:000000": odd[2],
        "second/crashes.2027-01-01-00:00:00/id:000000,sig:06": odd[3],
        f"corpus/{hashlib.sha1(odd[4]).hexdigest()}": odd[4],
        f"slow-unit-{hashlib.sha1(odd[5]).hexdigest()}": odd[5],
        **dict.fromkeys(("main/.cur_input", "main/.synced/second", "main/cmdline"), CONNECT),
        "main/is_main_node": b"",
    }
    found = imported(write(tmp_path, files))
    assert (sorted(found.inputs.values()), found.skipped) == (sorted(odd), {})


@pytest.mark.parametrize("seed", range(20))
def test_random_client_bytes_are_taken_as_they_are(imported, tmp_path, seed):
    rng = Random(seed)
    files = {f"{n:02}": rng.choice((b"", CONNECT)) + rng.randbytes(40) for n in range(20)}
    assert list(imported(write(tmp_path, files)).inputs.values()) == list(files.values())


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("nothing", b"", "empty"),
        ("notes.md", "Café notes\n".encode("utf-16"), "text"),
        ("notes", "Notes from the café, in Latin-1\n".encode("latin-1"), "text"),
        ("shot", b"\x89PNG\r\n\x1a\n\0\0", "a picture"),
        ("more.lz4", b"\x04\x22\x4d\x18\0", "lz4"),
        ("cut.zst", zstd.compress(CONNECT)[:-4], "truncated"),
        ("fake.pcap", CONNECT, "not a pcap"),
        ("report.json", b'{"files": []}', "unknown key 'files'"),
        ("cut.json", b'{"launch": {', "not valid JSON"),
        ("replayable-hangs/cut", replayable(CONNECT)[:-1], "truncated"),
        ("cut.zip", as_zip(AFLNET)[:-30], "truncated"),
        ("cut.tgz", gzip.compress(as_tar(AFLNET))[:-4], "truncated"),
        ("large", b"\x10" * (limits.MAX_RAW_BYTES + 1), "limit of 4 MiB"),
        ("large.gz", gzip.compress(b"\x10" * (limits.MAX_RAW_BYTES + 1)), "limit of 4 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_is_named_and_the_rest_import(imported, tmp_path, name, content, reason):
    found = imported(write(tmp_path / "in", {name: content, "good": CONNECT}))
    assert found.inputs == {"in/good": CONNECT}
    assert list(found.skipped) == [f"in/{name}"] and reason in found.skipped[f"in/{name}"]


@pytest.mark.parametrize("size", [300, 520, 1024, 1100, 1540])
def test_a_tar_that_is_cut_anywhere_is_noticed(imported, tmp_path, size):
    content = as_tar({"one": CONNECT, "two": CONNECT + PING})[:size]
    found = imported(write(tmp_path, {"cut.tar": content}) / "cut.tar")
    assert not found.inputs and "truncated" in found.skipped["cut.tar"]


@pytest.mark.parametrize(
    "pack",
    [
        as_zip,
        as_tar,
        lambda files: gzip.compress(as_tar(files)),
        lambda files: zstd.compress(as_tar(files)),
        lambda files: as_zip(files, zipfile.ZIP_ZSTANDARD),
    ],
)
def test_no_damage_to_an_archive_escapes_as_an_error(imported, tmp_path, pack):
    rng, whole, noticed = Random(0), pack({"a": CONNECT * 9, "b": PING * 99}), 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[rng.randrange(min(len(whole), 1200))] ^= 1 << rng.randrange(7)
        try:
            noticed += bool(imported(write(tmp_path, {"damaged": damaged})).skipped)
        except CoachError as error:
            assert "over the limit" in str(error)
    assert noticed > 30


def test_links_are_followed_on_disk_and_loops_end(imported, tmp_path):
    write(tmp_path, {"elsewhere/seed": CONNECT, "in/own": PING})
    (tmp_path / "in/linked").symlink_to("../elsewhere")
    (tmp_path / "in/loop").symlink_to(".")
    (tmp_path / "in/dangling").symlink_to("gone")
    os.mkfifo(tmp_path / "in/pipe")
    found = imported(tmp_path / "in")
    assert found.inputs == {"in/linked/seed": CONNECT, "in/own": PING}
    assert found.skipped == {
        "in/dangling": "unreadable (No such file or directory)",
        "in/pipe": "not a regular file",
    }


def test_an_archive_writes_nothing_and_reads_nothing_outside(imported, tmp_path, monkeypatch):
    write(tmp_path, {"private": DISCONNECT, "work/keep": b""})
    monkeypatch.chdir(tmp_path / "work")
    climbing = {"../climbed": CONNECT, f"{tmp_path}/absolute": PING}
    write(tmp_path, {"work/a.zip": as_zip(climbing), "work/a.tar": as_tar(climbing)})
    with tarfile.open("a.tar", "a") as archive:
        link = tarfile.TarInfo("link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "private")
        archive.addfile(link)
    before = set(tmp_path.rglob("*"))
    found = imported(tmp_path / "work")
    assert set(found.inputs.values()) == {CONNECT, PING}
    assert "not followed" in found.skipped["work/a.tar/link"]
    assert set(tmp_path.rglob("*")) == before


def test_too_much_is_refused_before_it_is_read(imported, tmp_path, monkeypatch):
    entry = tarfile.TarInfo("huge")
    entry.size = limits.MAX_TOTAL_BYTES + 1
    with pytest.raises(CoachError, match="over the limit of 2,048 MiB"):
        imported(write(tmp_path / "large", {"a.tar": entry.tobuf()}))
    monkeypatch.setattr(limits, "MAX_FILES", 3)
    files = dict.fromkeys("abcd", PING)
    for name, content in (("folder", files), ("zip", {"a": as_zip(files)})):
        with pytest.raises(CoachError, match="over the limit of 3 files"):
            imported(write(tmp_path / name, content))


def test_layers_have_a_limit(imported, tmp_path):
    content = CONNECT
    for _ in range(limits.MAX_LAYERS + 1):
        content = gzip.compress(content)
    assert "layers" in imported(write(tmp_path, {"a": content}) / "a").skipped["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["mine.json", "MINE.JSON", "mine.json.txt"])
def test_a_scenario_as_an_editor_saves_it(imported, mosquitto, tmp_path, name, encoding):
    scenario = in_baseline_harness(mosquitto.target.baseline(), mosquitto.grammar.decode(CONNECT))
    saved = ("\n" + format_scenario(scenario)).replace("\n", " \r\n").encode(encoding)
    found = imported(write(tmp_path / "in", {name: saved, f"{name}~": b"{", ".mine.swp": b"b0"}))
    assert (found.inputs, found.skipped) == ({f"in/{name}": scenario}, {})


def test_a_campaign_is_read_only_when_it_is_named(imported, tmp_path):
    files = {"ledger.sqlite": b"x", "events.jsonl": b"{}", "scenarios/a.json": b'{"launch": {}}'}
    write(tmp_path / "in/out", files)
    named, passed = imported(tmp_path / "in/out"), imported(tmp_path / "in")
    assert (list(named.inputs), named.skipped) == (["out/scenarios/a.json"], {})
    assert (passed.inputs, list(passed.skipped)) == ({}, ["in/out"])
