"""The scenarios and the server's replies, as captures."""

import tempfile
from collections.abc import Iterable, Iterator
from ipaddress import IPv4Address
from pathlib import Path

from scapy.data import DLT_EN10MB
from scapy.utils import RawPcapNgWriter, RawPcapWriter

from coach_plugins.exporters.destination import check_folder, replacing, write_folder
from coach_plugins.exporters.traffic import SERVER_MAC, Frame, Traffic
from coverage_coach import CampaignReader, CoachError
from coverage_coach.commands import counted

SUFFIXES = (".pcap", ".pcapng", ".cap")
#: Each scenario's clients have the next address, so that no two streams can be confused.
FIRST_CLIENT = IPv4Address("127.1.0.1")
#: A longer wait is shown as this, or a few scenarios would use up the format's 32 bits of time.
_LONGEST_MICROSECONDS = 3600 * 10**6


def export(campaign: CampaignReader, destination: Path) -> str:
    """One file if it is named like a capture, and otherwise a folder with one for each scenario."""
    if destination.suffix.lower() in SUFFIXES:
        with replacing(destination, SERVER_MAC, private=True) as draft:
            count = write_capture(draft, (frames for _, frames in _plays(campaign)))
    else:
        check_folder(destination)
        files = {f"{identity}.pcap": _alone(frames) for identity, frames in _plays(campaign)}
        write_folder(destination, files)
        count = len(files)
    silent = sum(campaign.status()["scenarios"].values()) - count
    return (
        f"Wrote {counted(count, 'scenario')} to {destination}, with the server's replies and "
        "without any TLS or WebSocket wrapping."
        + (f" {silent:,} have no traffic." if silent else "")
    )


def _plays(campaign: CampaignReader) -> Iterator[tuple[str, list[Frame]]]:
    subject, corpus = campaign.subject(analyse=False), list(campaign.corpus())
    entries = [entry for entry in corpus if entry.scenario.steps]
    count = 0
    with campaign.lab(subject) as lab:
        executions = lab.search([entry.scenario for entry in entries])
        for entry, execution in zip(entries, executions, strict=True):
            traffic = Traffic(entry.id, FIRST_CLIENT + count, subject.grammar)
            if frames := list(traffic.frames(entry.scenario, execution)):
                count += 1
                yield entry.id, frames
    if not count:
        raise CoachError("no scenario of this campaign has any traffic")


def write_capture(path: Path, plays: Iterable[list[Frame]]) -> int:
    """Returns how many plays there were. Time starts at 0, and each follows the one before."""
    kind = RawPcapNgWriter if path.suffix.lower() == ".pcapng" else RawPcapWriter
    now = count = 0
    with kind(str(path)) as writer:
        writer.linktype = DLT_EN10MB
        writer.write_header(None)
        for frames in plays:
            count += 1
            previous = 0
            for microseconds, data in frames:
                now += min(microseconds - previous, _LONGEST_MICROSECONDS)
                previous = microseconds
                writer.write_packet(data, sec=now / 10**6, usec=now % 10**6)
    return count


def _alone(frames: list[Frame]) -> bytes:
    with tempfile.NamedTemporaryFile() as draft:
        write_capture(Path(draft.name), [frames])
        return draft.read()
