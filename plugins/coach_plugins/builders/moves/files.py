"""Changes to side files: written anew, cut short or damaged."""

from attrs import evolve

from coach_plugins.builders.editing import spliced, with_files, with_launch
from coach_plugins.builders.site import Lead, Site
from coverage_coach import File, Scenario

EDGE_BYTES = (0, 1, 2, 3, 4, 5, 6, 0x7F, 0x80, 0xFF)
ODD_LINES = (b"\n", b"#\n", b" \n", b"\r\n", b"\0\n", b"x" * 2100 + b"\n")


def _damaged_text(site: Site, data: bytes) -> bytes:
    rng, lines = site.rng, data.splitlines(keepends=True) or [b""]
    at = rng.randrange(len(lines))
    line = lines[at]
    cut = rng.randint(0, len(line))
    word = rng.choice((*site.hints.words, b" ", b"\t", b"\xff"))
    new = rng.choice(
        (
            [],
            [line, line],
            [line[:cut] + b"\n"],
            [line[cut:]],
            [line[:cut] + word + line[cut:]],
            [line[:cut] + line[cut + 1 :]],
            [rng.choice(ODD_LINES), line],
        )
    )
    return b"".join(spliced(lines, at, at + 1, new))


def _damaged_bytes(site: Site, data: bytes) -> bytes:
    at = site.rng.randrange(len(data))
    if site.chance(0.5):
        return data[:at]
    values = (*EDGE_BYTES, *(number & 0xFF for number in site.hints.numbers), data[at] ^ 1)
    return data[:at] + bytes([site.rng.choice(values)]) + data[at + 1 :]


def changed_file(site: Site, file: File) -> File:
    formats = site.target.file_formats
    if formats and site.chance(0.5 if file.format else 0.1):
        chosen = (
            file.format if file.format in formats and site.chance(0.9) else site.rng.choice(formats)
        )
        return site.target.side_file(chosen, file.name, site.rng, site.hints)
    if site.chance(0.03):
        return evolve(file, data=b"")
    damage = _damaged_bytes if b"\0" in file.data else _damaged_text
    return evolve(file, data=damage(site, file.data))


def change_file(site: Site, lead: Lead) -> Scenario | None:
    launch = lead.scenario.launch
    if not launch.files:
        return None
    at = site.rng.randrange(len(launch.files))
    file, roll = launch.files[at], site.rng.random()
    if roll < 0.06:
        # Missing, or a folder where a file should be.
        stand_in = [evolve(file, name=f"{file.name}/x")] if roll < 0.02 else []
        return with_launch(lead.scenario, files=spliced(launch.files, at, at + 1, stand_in))
    return Scenario(with_files(launch, [changed_file(site, file)]), lead.scenario.steps)
