"""scapy's layers write these captures, so they share no code with what reads them."""

import gzip
from itertools import pairwise
from random import Random

import pytest
from scapy.layers.inet import IP, TCP, UDP, fragment
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt, IPv6ExtHdrFragment, fragment6
from scapy.layers.l2 import (
    ARP,
    CookedLinux,
    CookedLinuxV2,
    Dot1AD,
    Dot1Q,
    Ether,
    Loopback,
    LoopbackOpenBSD,
)
from scapy.utils import RawPcapNgWriter, RawPcapWriter

from coach_mqtt import Mqtt
from coach_plugins.framing.websocket import frame
from coach_plugins.importers import captures
from coverage_coach import Close, Hints, Message, Open, Send

GRAMMAR = Mqtt()
CONNECT = bytes.fromhex("100d00044d5154540402003c000163")
CONNACK, PING, DISCONNECT = b"\x20\x02\0\0", b"\xc0\x00", b"\xe0\x00"
CLIENT_HELLO = b"\x16\x03\x01\x00\x40" + bytes(64)


def ethernet():
    return Ether(src="02:00:00:00:00:01", dst="02:00:00:00:00:02")


def publish(size):
    payload = {"hex": Random(size).randbytes(size).hex()}
    return GRAMMAR.encode(Message("PUBLISH", {"topic": "t", "payload": payload}))


class Talk:
    """One connection. Each method gives IP packets."""

    def __init__(self, port=50000, server=1883, start=1000, six=False):
        hosts = ("2001:db8::1", "2001:db8::2") if six else ("192.0.2.1", "192.0.2.2")
        self.ends = list(zip(hosts, (port, server), strict=True))
        self.ip, self.next = IPv6 if six else IP, [start, 7000]

    def segment(self, side, flags, data=b"", at=None):
        (source, sport), (target, dport) = self.ends[side], self.ends[1 - side]
        sequence = self.next[side] if at is None else at
        if at is None:
            self.next[side] += len(data) + ("S" in flags or "F" in flags)
        numbers = {"seq": sequence % 2**32, "ack": self.next[1 - side] % 2**32}
        header = TCP(sport=sport, dport=dport, flags=flags, **numbers)
        return self.ip(src=source, dst=target) / header / data

    def handshake(self):
        return [self.segment(0, "S"), self.segment(1, "SA")]

    def say(self, *pieces):
        return [self.segment(0, "PA", piece) for piece in pieces]

    def answer(self, data):
        return [self.segment(1, "PA", data)]

    def close(self, flags="FA"):
        return [self.segment(0, flags)]

    def whole(self, *pieces):
        return [*self.handshake(), *self.say(*pieces), *self.close()]


def save(path, packets, link=ethernet, link_type=1, writer=RawPcapWriter, keep=None, **options):
    with writer(str(path), **options) as out:
        out.linktype = link_type
        out.write_header(None)
        for packet in packets:
            data = (
                packet if isinstance(packet, bytes) else bytes(link() / packet if link else packet)
            )
            # Ethernet pads short frames.
            data = data.ljust(60 if link_type == 1 else 0, b"\0")
            out._write_packet(data[:keep], link_type, sec=1, usec=0, wirelen=len(data))
    return path


@pytest.fixture
def read(imported, tmp_path):
    return lambda packets, **options: imported(save(tmp_path / "capture", packets, **options))


def steps(found):
    """Each as its connection and the bytes, or what else happens."""
    (scenario,) = found.inputs.values()
    actions = {
        Open: lambda step: "open",
        Send: lambda step: GRAMMAR.encode(step.message),
        Close: lambda step: step.how,
    }
    return [(step.connection, actions[type(step)](step)) for step in scenario.steps]


def sent(found):
    return [action for _, action in steps(found) if isinstance(action, bytes)]


@pytest.mark.parametrize("six", [False, True])
@pytest.mark.parametrize(
    ("link_type", "link"),
    [
        (1, ethernet),
        (1, lambda: ethernet() / Dot1Q(vlan=5)),
        (1, lambda: ethernet() / Dot1AD(vlan=4) / Dot1Q(vlan=5)),
        (0, Loopback),
        (108, LoopbackOpenBSD),
        (113, CookedLinux),
        (276, CookedLinuxV2),
        (101, None),
        (101, lambda: IP(src="192.0.2.8", dst="192.0.2.9")),
    ],
)
def test_every_link_type(read, link_type, link, six):
    found = read(Talk(server=4711, six=six).whole(CONNECT, PING), link=link, link_type=link_type)
    assert steps(found) == [("a", "open"), ("a", CONNECT), ("a", PING), ("a", "drain")]
    assert not found.skipped


@pytest.mark.parametrize(
    "options", [{"nano": True}, {"endianness": ">"}, {"gz": True}, {"writer": RawPcapNgWriter}]
)
def test_every_file_format_with_frames_over_64_kib(read, options):
    large = publish(65_480)
    assert sent(read(Talk().whole(CONNECT, large), **options)) == [CONNECT, large]


def test_each_section_of_a_pcapng_has_its_own_interfaces(imported, tmp_path):
    one = save(tmp_path / "1", Talk().whole(CONNECT), writer=RawPcapNgWriter)
    two = save(tmp_path / "2", Talk(2).whole(CONNECT, PING), CookedLinux, 113, RawPcapNgWriter)
    (tmp_path / "both").write_bytes(gzip.compress(one.read_bytes() + two.read_bytes()))
    assert sent(imported(tmp_path / "both")) == [CONNECT, CONNECT, PING]


@pytest.mark.parametrize("seed", range(30))
def test_split_repeated_overlapping_and_reordered_segments(read, seed):
    rng = Random(seed)
    opening = GRAMMAR.generate_opening(rng, Hints())
    messages = [opening, *(GRAMMAR.generate(rng, Hints(), opening) for _ in range(4))]
    packets = [data for data in map(GRAMMAR.encode, messages) if len(data) < 9000]
    data = b"".join(packets)
    talk = Talk(start=rng.choice((0, 2**31 - 9, 2**32 - 1, 2**32 - len(data) // 2)))
    handshake, start = talk.handshake(), talk.next[0]
    cuts = sorted({0, len(data), *rng.choices(range(len(data)), k=6)})
    spans = [*pairwise(cuts), *(sorted(rng.sample(cuts, 2)) for _ in range(3))]
    wire = [talk.segment(0, "A", data[low:high], at=start + low) for low, high in spans]
    wire += [talk.segment(0, "FA", at=start + len(data)), *rng.sample(handshake, rng.randint(0, 2))]
    rng.shuffle(wire)
    found = read(wire)
    assert [action for _, action in steps(found)] == ["open", *packets, "drain"]
    assert not found.skipped


def test_a_keepalive_probe_and_a_resets_text_are_not_data(read):
    talk = Talk()
    wire = [*talk.handshake(), *talk.say(CONNECT), talk.segment(0, "A", b"?", talk.next[0] - 1)]
    found = read([*wire, *talk.say(PING), talk.segment(0, "R", b"no such connection")])
    assert [action for _, action in steps(found)] == ["open", CONNECT, PING, "reset"]


@pytest.mark.parametrize("six", [False, True])
def test_ip_fragments_out_of_order(read, six):
    talk, large = Talk(six=six), publish(3000)
    wire, (packet,) = talk.whole(CONNECT)[:-1], Talk(six=six, start=1016).say(large)
    if six:
        headers = IPv6(src=packet.src, dst=packet.dst) / IPv6ExtHdrDestOpt() / IPv6ExtHdrFragment()
        pieces = fragment6(headers / packet[TCP], 1280)
    else:
        pieces = fragment(packet, 1000)
    assert len(pieces) > 2
    assert sent(read([*wire, *reversed(pieces)])) == [CONNECT, large]


def test_a_length_left_to_the_network_card(read):
    wire = Talk().whole(CONNECT, publish(100))
    wire[3].len = 0
    assert sent(read(wire)) == [CONNECT, publish(100)]


def test_clients_keep_their_order_among_other_traffic(read):
    one, two, web = Talk(1), Talk(2, six=True), Talk(3, server=80)
    wire = [
        *one.handshake(),
        *one.say(CONNECT, publish(9)[:5]),
        bytes(ethernet() / ARP(hwsrc="02:00:00:00:00:01", psrc="192.0.2.1")),
        *web.whole(b"GET / HTTP/1.1\r\n\r\n"),
        IP(src="192.0.2.1", dst="192.0.2.2") / UDP(dport=1883) / CONNECT,
        *two.handshake(),
        *two.say(CONNECT + PING),
        *one.say(publish(9)[5:]),
        *one.close(),
        *two.say(DISCONNECT),
    ]
    found = read(wire)
    assert steps(found) == [
        *(("a", "open"), ("a", CONNECT), ("b", "open"), ("b", CONNECT), ("b", PING)),
        *(("a", publish(9)), ("a", "drain"), ("b", DISCONNECT), ("b", "drain")),
    ]
    assert not found.skipped


@pytest.mark.parametrize("second_start", [1000, 5, 900_000])
def test_a_port_that_is_used_again_is_another_client(read, second_start):
    found = read([*Talk().whole(CONNECT, PING), *Talk(start=second_start).whole(CONNECT)])
    assert [step for step in steps(found) if isinstance(step[1], bytes)] == [
        *(("a", CONNECT), ("a", PING), ("b", CONNECT))
    ]


def test_without_a_handshake_the_opening_tells_who_the_client_is(read):
    talk = Talk(port=1883, server=50000)
    opening = talk.say(CONNECT)
    assert sent(read([*talk.answer(CONNACK + publish(3)), *opening])) == [CONNECT]


def test_clients_that_open_wrongly_are_known_by_their_server(read):
    junk, cut = b"\x00\x01junk", b"\x10\x03\x00\x09M"
    assert sent(read([*Talk(1, 81).whole(PING), *Talk(2, 80).whole(junk)])) == [PING]
    assert b"".join(sent(read(Talk().whole(junk)))) == junk
    vouched = read([*Talk(1, 80).whole(junk), *Talk(2, 80).whole(CONNECT)])
    assert b"".join(sent(vouched)) == junk + CONNECT
    talk = Talk(server=80)
    assert sent(read([*talk.whole(cut), *talk.answer(b"\x20\x02\0\x01")])) == [cut]


def test_websocket_frames_are_unwrapped(read):
    request = b"GET /mqtt HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n"
    large = publish(70_000)
    data = request + frame(CONNECT[:4], 0x02) + frame(b"hi", 0x89) + frame(CONNECT[4:], 0x80)
    data += frame(publish(200) + PING) + frame(large) + frame(b"\x03\xe8", 0x88)
    found = read(Talk(server=80).whole(data[:50], data[50:60_000], data[60_000:]))
    assert (sent(found), found.skipped) == ([CONNECT, publish(200), PING, large], {})


@pytest.mark.parametrize(
    ("wire", "reason"),
    [
        (Talk(7).say(publish(50)[9:], PING), "starts midway"),
        (Talk(7).say(publish(50), PING), "starts midway"),
        ([*Talk(7).handshake(), *Talk(7, start=1016).say(PING)], "starts midway"),
        (Talk(7).whole(CLIENT_HELLO), "is encrypted"),
        (Talk(7).say(b"\x17\x03\x03\x00\x02ab"), "is encrypted"),
    ],
)
def test_a_stream_that_cannot_be_read_is_reported(read, wire, reason):
    alone, beside = read(wire), read([*wire, *Talk().whole(CONNECT)])
    assert not alone.inputs and sent(beside) == [CONNECT]
    for said in (alone.skipped["capture"], beside.skipped["capture (in part)"]):
        assert reason in said and "192.0.2.1:7 to 192.0.2.2:1883" in said


def test_a_stream_is_used_up_to_its_first_missing_byte(read):
    wire = Talk().whole(CONNECT, publish(300)[:99], publish(300)[99:], PING)
    for found in (read(wire[:4] + wire[5:]), read(wire, keep=96)):
        assert sent(found) == [CONNECT]
        assert "not captured" in found.skipped["capture (in part)"]


def test_a_capture_without_clients_says_what_it_has(read):
    assert "another protocol" in read(Talk().whole(b"EHLO there\r\n")).skipped["capture"]
    assert "no data" in read([]).skipped["capture"]
    assert "link type 127" in read([b"radio"], link_type=127).skipped["capture"]


@pytest.mark.parametrize("writer", [RawPcapWriter, RawPcapNgWriter])
def test_a_cut_or_damaged_capture_never_escapes_as_an_error(imported, tmp_path, writer):
    path = save(tmp_path / "x.pcap", Talk().whole(CONNECT), writer=writer)
    whole, rng, between_frames = path.read_bytes(), Random(0), 0
    for size in range(4, len(whole)):
        path.write_bytes(whole[:size])
        between_frames += "truncated" not in imported(path).skipped.get("x.pcap", "")
        path.write_bytes(whole[:size] + rng.randbytes(1) + whole[size + 1 :])
        imported(path)
    # After the header, after a pcapng's interface, and after each frame but the last.
    assert between_frames == (5 if writer is RawPcapNgWriter else 4)


def test_many_clients_become_several_scenarios(read, monkeypatch):
    monkeypatch.setattr(captures, "MAX_CLIENTS", 27)
    found = read([packet for port in range(1, 31) for packet in Talk(port).say(CONNECT)])
    names = {name: {step.connection for step in each.steps} for name, each in found.inputs.items()}
    assert {name: len(each) for name, each in names.items()} == {
        "capture (part 1)": 27,
        "capture (part 2)": 3,
    }
