"""The reader against gcovr, on the real broker."""

import signal
import socket

import pytest

from coach_mosquitto.build import build_broker
from coach_plugins.gcov import GcovReader

CONNECT = b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a"
SUBSCRIBE = b"\x82\x08\x00\x01\x00\x03t/#\x01"
RETAINED_PUBLISH = b"\x33\x08\x00\x03t/1\x00\x02x"
MALFORMED = b"\xf0\x00"
CONFIG = """
listener 0 broker.socket
allow_anonymous true
user root
persistence true
"""


@pytest.fixture(scope="module")
def build():
    return build_broker(None, ())


def test_the_totals_are_gcovrs(build):
    program = GcovReader().program(build)
    assert (len(program.lines), len(program.arms)) == (11_826, 10_120)


def test_functions_that_modules_may_call_are_exported(build):
    exported = {f.name for f in GcovReader().program(build).functions if f.exported}
    assert "mosquitto_broker_publish" in exported
    assert "handle__publish" not in exported


def test_every_line_and_branch_agrees_with_gcovr(build, runs_of):
    runs = runs_of(build, build.plain)

    def talk(process):
        next(line for line in process.stderr if b"running" in line)
        with socket.socket(socket.AF_UNIX) as client:
            client.settimeout(10)
            client.connect(str(runs.folder / "broker.socket"))
            client.sendall(CONNECT + SUBSCRIBE + RETAINED_PUBLISH + MALFORMED)
            while client.recv(4096):
                pass
        process.send_signal(signal.SIGTERM)

    (runs.folder / "good.conf").write_text(CONFIG)
    (runs.folder / "bad.conf").write_text("max_qos 9\n")
    assert runs.run("-c", "good.conf", meanwhile=talk) == 0
    assert runs.run("-c", "good.conf", meanwhile=talk) == 0
    assert runs.run("-c", "bad.conf") != 0
    measured = runs.by_meter()
    assert sum(ran for ran, _ in measured.values()) > 2000
    assert measured == runs.by_gcovr()


def test_both_variants_give_the_same_coverage(build, runs_of):
    plain, search = runs_of(build, build.plain), runs_of(build, build.search)
    for runs in (plain, search):
        (runs.folder / "bad.conf").write_text("max_qos 1\nmax_keepalive -1\n")
        runs.run("-c", "bad.conf")
    assert plain.coverage() == search.coverage() != 0
