"""Seeds, a dictionary and a config for a fuzzer: one folder for each launch worth an instance."""

import shlex
import struct
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from attrs import frozen

from coach_plugins.advice import Survey, tuned_groups
from coach_plugins.advice.groups import Group, folder_name
from coach_plugins.advice.needs import Need
from coach_plugins.exporters.destination import check_folder, write_folder
from coach_plugins.exporters.dictionary import dictionary
from coverage_coach import MODULES_FOLDER, CampaignReader, CoachError, coverage_of
from coverage_coach.commands import counted, table

SEEDS, DICTIONARY, RESET = "seeds", "tokens.dict", "reset.sh"
#: Copies of the files that the server changes, for the reset script to put back.
PRISTINE = "pristine"
WIDTH = 90


@frozen
class Fuzzer:
    name: str
    #: How to start it, in a group's folder.
    command: str
    remark: str
    #: Whether to write each seed also with a length before each message, for aflnet-replay.
    replayable: bool = False


AFL = Fuzzer(
    "AFL++",
    f"afl-fuzz -i {SEEDS} -x {DICTIONARY} -o findings -- {{server}}",
    "SERVER is your instrumented build, whose harness gives it each input as one client's bytes.",
)
AFLNET = Fuzzer(
    "AFLNet",
    f"afl-fuzz -d -i {SEEDS} -x {DICTIONARY} -o findings -N tcp://127.0.0.1/PORT -P PROTOCOL"
    f" -E -K -R -c ./{RESET} -- {{server}}",
    "SERVER is your instrumented build, and PORT is the one in the config. replayable/ has the "
    "same seeds for aflnet-replay.",
    replayable=True,
)
LIBFUZZER = Fuzzer(
    "libFuzzer",
    f"mkdir -p corpus && FUZZ_TARGET -dict={DICTIONARY} corpus {SEEDS}",
    "FUZZ_TARGET starts the server as `{server}` would, and gives it each input as one client's "
    "bytes.",
)


def export_afl(campaign: CampaignReader, destination: Path) -> str:
    return _export(AFL, campaign, destination)


def export_aflnet(campaign: CampaignReader, destination: Path) -> str:
    return _export(AFLNET, campaign, destination)


def export_libfuzzer(campaign: CampaignReader, destination: Path) -> str:
    return _export(LIBFUZZER, campaign, destination)


def _export(fuzzer: Fuzzer, campaign: CampaignReader, destination: Path) -> str:
    check_folder(destination)
    survey = Survey(campaign, campaign.subject(analyse=False))
    groups = tuned_groups(survey)
    if not groups[0].seeds:
        raise CoachError("no scenario of this campaign gives a seed that the server survives")
    files = {
        f"{folder_name(number)}/{name}": data
        for number, group in enumerate(groups)
        for name, data in _files(fuzzer, survey, group).items()
    }
    summary = f"{_gains(survey, groups)}\n\n{_left_out(fuzzer, survey, groups)}"
    files["README.txt"] = _readme(fuzzer, survey, groups, summary).encode()
    write_folder(destination, files, [name for name in files if name.endswith(f"/{RESET}")])
    return f"{summary}\n\n{destination / 'README.txt'} says how to start {fuzzer.name}."


def _files(fuzzer: Fuzzer, survey: Survey, group: Group) -> dict[str, bytes]:
    subject, launch = survey.subject, group.launch
    servers = {
        f.name: f.data for f in (*subject.target.config_files(launch.options), *launch.files)
    }
    for module in map(PurePosixPath, group.modules):
        if subject.build.modules and module.parent.name == MODULES_FOLDER:
            servers[str(module)] = (subject.build.modules / module.name).read_bytes()
    ours = {DICTIONARY: dictionary(group, subject.grammar).encode()}
    for number, seed in enumerate(group.seeds):
        name = f"{number:04}-{seed.scenario}.raw"
        ours[f"{SEEDS}/{name}"] = seed.data
        if fuzzer.replayable:
            messages = map(subject.grammar.encode, subject.grammar.decode(seed.data))
            ours[f"replayable/{name}"] = b"".join(struct.pack("I", len(m)) + m for m in messages)
    written = _written(group)
    ours |= {f"{PRISTINE}/{name}": servers[name] for name in written if name in servers}
    ours[RESET] = "".join(_reset_script(written, servers)).encode(errors="surrogateescape")
    if clash := ours.keys() & servers.keys():
        raise CoachError(f"the server's file {min(clash)} has a name that the export needs")
    return servers | ours


def _written(group: Group) -> list[str]:
    paths = map(PurePosixPath, group.writes)
    return [str(path) for path in paths if not path.is_absolute() and ".." not in path.parts]


def _reset_script(written: Sequence[str], servers: dict[str, bytes]) -> Iterator[str]:
    yield '#!/bin/sh\n# Undoes what the server writes.\ncd "$(dirname "$0")" || exit\n'
    for name in written:
        if name in servers:
            yield shlex.join(["cp", "--", f"{PRISTINE}/{name}", name]) + "\n"
        else:
            yield shlex.join(["rm", "-f", "--", name]) + "\n"


def _gains(survey: Survey, groups: Sequence[Group]) -> str:
    rows: list[Sequence[object]] = [("folder", "seeds", "lines", "new lines")]
    covered = survey.starting
    for number, group in enumerate(groups):
        gained = coverage_of(group.lines) & ~covered
        covered |= gained
        rows.append((folder_name(number), len(group.seeds), len(group.lines), gained.bit_count()))
    return table(rows)


def _left_out(fuzzer: Fuzzer, survey: Survey, groups: Sequence[Group]) -> str:
    counts = Counter(need for need in survey.needs.values() if need)
    scenarios = counted(len(survey.corpus), "scenario")
    text = f"{fuzzer.name} can express all of the {scenarios}."
    if counts:
        rows = [(counts[need], f"that take {need.noun}") for need in Need if counts[need]]
        text = f"{fuzzer.name} cannot express {counts.total():,} of the {scenarios} as they are:\n"
        text += table(rows, "  ")
    exported = coverage_of(line for group in groups for line in group.lines)
    playable = (entry for entry in survey.corpus if survey.needs[entry.id] is None)
    if others := sum(bool(survey.lines.of(entry.coverage) & ~exported) for entry in playable):
        text += f"\nAlso left out: {others:,} whose launch gains too little, or is unfit to export."
    return text + "\n`coach advise` says what they are worth." * bool(counts or others)


def _readme(fuzzer: Fuzzer, survey: Survey, groups: Sequence[Group], summary: str) -> str:
    launch = survey.baseline
    variables = "".join(f"{name}={shlex.quote(value)} " for name, value in launch.variables)
    server = shlex.join(["SERVER", *launch.arguments])
    paragraphs = [
        "Each folder has a config, the files that it names, seeds and a dictionary. The lines "
        "below were reached by replaying its seeds under exactly that config. New lines are those "
        "that neither your starting corpus nor a folder above reaches.",
        f"{folder_name(0)} has your config as it is.",
    ]
    if len(groups) > 1:
        paragraphs[-1] += (
            f" {folder_name(1)} is the best for a single instance. Any others are for further "
            f"instances, and hold only the seeds that matter there; add those of {folder_name(0)}."
        )
    if any(_written(group) for group in groups):
        paragraphs.append(
            f"Where the server writes files, {RESET} puts the folder back as it was. Run it before "
            "each start of the server, or one input will affect the next."
        )
    paragraphs.append(f"{fuzzer.remark.format(server=server)} In a folder, run:")
    command = f"    {variables}{fuzzer.command.format(server=server)}"
    return "\n\n".join([*(textwrap.fill(p, WIDTH) for p in paragraphs), command, summary]) + "\n"
