"""Times importing corpora and captures, and the baseline on what was imported.

python tests/benchmarks/importers.py [--inputs 10000,100000] [CORPUS...]

Each figure comes from a new process. A capture among the corpora is also compared with tshark.
"""

import argparse
import json
import multiprocessing
import resource
import shutil
import struct
import subprocess
import tarfile
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path
from random import Random

from coach_mqtt import Mqtt
from coverage_coach import Hints, Send
from coverage_coach.composing.composition import Composition
from coverage_coach.repairing.baseline import measure_baseline
from coverage_coach.repairing.campaign import Campaign
from coverage_coach.repairing.corpus import starting_corpus
from coverage_coach.repairing.events import event_log
from coverage_coach.storage.ledger import writing
from coverage_coach.working.workers import Workers

GRAMMAR = Mqtt()
CLIENTS_IN_CAPTURE = 100


def conversations(count):
    """An opening and up to eight packets; one in three has a byte changed, as by a fuzzer."""
    rng = Random(0)
    pool = [
        GRAMMAR.encode(GRAMMAR.generate(rng, Hints(), GRAMMAR.openings()[0])) for _ in range(999)
    ]
    pool = [packet for packet in pool if len(packet) < 300]
    for number in range(count):
        opening = GRAMMAR.with_field(GRAMMAR.openings()[0], "client_id", b"c%d" % number)
        data = bytearray(
            b"".join([GRAMMAR.encode(opening), *rng.choices(pool, k=rng.randint(1, 8))])
        )
        if rng.random() < 1 / 3:
            data[rng.randrange(len(data))] = rng.randrange(256)
        yield bytes(data)


def make_corpora(folder, count):
    queue = folder / f"{count}-files" / "queue"
    queue.mkdir(parents=True)
    tarball, archive = folder / f"{count}-files.tar.gz", folder / f"{count}-files.zip"
    with (
        tarfile.open(tarball, "w:gz", compresslevel=1) as tar,
        zipfile.ZipFile(archive, "w") as zipped,
    ):
        for number, data in enumerate(conversations(count)):
            path = queue / f"id:{number:06},op:havoc"
            path.write_bytes(data)
            zipped.writestr(f"queue/{path.name}", data)
            entry = tarfile.TarInfo(f"queue/{path.name}")
            entry.size = len(data)
            with path.open("rb") as file:
                tar.addfile(entry, file)
    return queue.parent, tarball, archive


def make_capture(path, count):
    """Raw IPv4, with one packet in each frame."""
    opening = GRAMMAR.default_corpus()[0]
    publish = b"\x30\x23\0\x01t" + b"x" * 32
    with path.open("wb") as file:
        file.write(struct.pack("<IHHIIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101))
        for number in range(count):
            turn, client = divmod(number, CLIENTS_IN_CAPTURE)
            data, sent = (
                (publish, len(opening) + (turn - 1) * len(publish)) if turn else (opening, 0)
            )
            size = 40 + len(data)
            ip = struct.pack("!BxH4xBB2x4s4s", 0x45, size, 64, 6, b"\x7f\0\0\1", b"\x7f\0\0\1")
            tcp = struct.pack("!HHIIBB6x", 40000 + client, 1883, sent, 0, 0x50, 0x18)
            file.write(struct.pack("<IIII", 0, 0, size, size) + ip + tcp + data)
    return path


def measure(path, with_baseline):
    composition = Composition("mosquitto")
    subject = composition.subject(None, (), analyse=False)
    with Workers(composition, subject, jobs=1) as workers:
        before, started = usage(), time.monotonic()
        corpus = starting_corpus(composition, subject, [path])
        row = f"{path.name:<44}{len(corpus.inputs):>8,} inputs  import {since(before, started)}"
        if with_baseline:
            with (
                tempfile.TemporaryDirectory() as folder,
                writing(Path(folder)) as ledger,
                event_log(ledger.folder, composition, None) as log,
            ):
                campaign = Campaign(ledger, subject, workers.corpus)
                measure_baseline(campaign, workers, corpus.inputs, log)
    if with_baseline:
        row += f"; with the baseline {since(before, started)}, {campaign.totals()['lines']:,} lines"
    if path.suffix in (".pcap", ".pcapng") and with_baseline and shutil.which("tshark"):
        row += f"; {against_tshark(path, corpus)}"
    print(row, flush=True)


def usage():
    """Processor seconds, the workers' included once they have ended, and peak memory in MiB."""
    own, others = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in (own, others)), own.ru_maxrss / 1024


def since(before, started):
    seconds, memory = (now - then for now, then in zip(usage(), before, strict=True))
    return f"{time.monotonic() - started:.2f} s ({seconds:.2f} s busy, +{memory:.0f} MiB)"


def against_tshark(path, corpus):
    """Compares the packets' types and lengths, for each client."""
    fields = ("tcp.stream", "tcp.srcport", "mqtt.msgtype", "mqtt.len")
    command = ["tshark", "-r", path, "-Y", "mqtt", "-T", "json", *(f"-e{name}" for name in fields)]
    theirs = {}
    for frame in json.loads(subprocess.run(command, capture_output=True, check=True).stdout):
        stream, port, kinds, sizes = (frame["_source"]["layers"][name] for name in fields)
        packets = zip(map(int, kinds), map(int, sizes), strict=True)
        theirs.setdefault((*stream, *port), []).extend(packets)
    ours = {}
    for found in corpus.inputs:
        for step in found.content.steps:
            if isinstance(step, Send):
                values = {field.path: field.value for field in GRAMMAR.fields(step.message)}
                packet = (GRAMMAR.encode(step.message)[0] >> 4, values.get("remaining_length"))
                ours.setdefault((found.name, step.connection), []).append(packet)
    clients = Counter(tuple(packets) for packets in theirs.values() if packets[0][0] == 1)
    same = clients == Counter(map(tuple, ours.values()))
    return f"{sum(map(len, ours.values())):,} packets, {'as in' if same else 'UNLIKE'} tshark"


def in_new_process(path, with_baseline):
    process = multiprocessing.get_context("spawn").Process(
        target=measure, args=(path, with_baseline)
    )
    process.start()
    process.join()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", type=Path, help="in place of generated ones")
    parser.add_argument("--inputs", default="10000,100000", help="sizes of the generated corpora")
    arguments = parser.parse_args()
    for path in arguments.corpora:
        in_new_process(path, with_baseline=True)
    for count in () if arguments.corpora else map(int, arguments.inputs.split(",")):
        with tempfile.TemporaryDirectory() as scratch:
            folder, *archives = make_corpora(Path(scratch), count)
            in_new_process(folder, with_baseline=True)
            for path in (*archives, make_capture(Path(scratch, f"{count}-frames.pcap"), count)):
                in_new_process(path, with_baseline=False)


if __name__ == "__main__":
    main()
