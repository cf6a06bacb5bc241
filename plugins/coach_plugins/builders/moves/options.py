"""Changes to the config, the command line and the environment."""

from attrs import evolve

from coach_plugins.builders.editing import (
    added_options,
    pick_place,
    pick_send,
    send_at,
    spliced,
    with_files,
    with_launch,
    with_steps,
)
from coach_plugins.builders.manual import PROBE, Manual, Usage
from coach_plugins.builders.moves.facilities import set_up
from coach_plugins.builders.moves.files import changed_file
from coach_plugins.builders.moves.harness import pick_signal
from coach_plugins.builders.site import Lead, Site
from coverage_coach import (
    PEER_PORT,
    File,
    Option,
    Reconfigure,
    Restart,
    Scenario,
    Source,
    Step,
    WriteFile,
)

#: Limits bite when they are small.
NUMBERS = (
    0,
    1,
    1,
    1,
    2,
    2,
    3,
    5,
    10,
    20,
    21,
    30,
    60,
    100,
    1000,
    65535,
    65536,
    10**6,
    2**31 - 1,
    -1,
)
#: Words that config languages commonly treat specially.
ODD_WORDS = ("", " ", "\t", "#", '""', "+", "/", ".", "..", "x" * 300, "x" * 1100, "\x7f", "\u00e9")
HOSTS = (
    "127.0.0.1",
    "localhost",
    "::1",
    f"127.0.0.1:{PEER_PORT}",
    "127.0.0.1:0",
    "nowhere.invalid",
)
USERS = ("nobody", "root", "no-such-user")


def random_word(site: Site, lead: Lead) -> str:
    """A number, a constant of the server's, a name that the clients use, or something odd."""
    rng, roll = site.rng, site.rng.random()
    if roll < 0.2 and site.hints.numbers:
        number = rng.choice(site.hints.numbers)
        if 32 < number < 127 and site.chance(0.4):
            return rng.choice(("", "1", "-1", "0")) + chr(number)
        return str(number + rng.choice((-1, 0, 1)))
    if roll < 0.4 and site.hints.words:
        return rng.choice(site.hints.words).decode(errors="ignore")
    if roll < 0.55 and (at := pick_send(site, lead)) is not None:
        value = rng.choice(site.grammar.fields(send_at(lead.scenario, at).message)).value
        if isinstance(value, bytes):
            return value[: rng.choice((1, 64, 64))].decode(errors="ignore")
        return str(value + rng.choice((-1, 0, 1)))
    return rng.choice(ODD_WORDS) if roll > 0.85 else str(rng.choice(NUMBERS))


def _one_line(text: str) -> str:
    return text.replace("\0", "").replace("\n", " ")


def _value(site: Site, lead: Lead, name: str, usage: Usage) -> tuple[str, list[File]]:
    rng, formats = site.rng, site.target.file_formats
    lookup = rng.choice(usage.lookups) if usage.lookups and site.chance(0.9) else ""
    stem = "".join(letter for letter in name if letter.isalnum())
    if lookup == "read" and formats:
        return f"{stem}.txt", [
            site.target.side_file(rng.choice(formats), f"{stem}.txt", rng, site.hints)
        ]
    if lookup == "folder":
        endings = [word.decode(errors="ignore") for word in site.index.words if word[:1] == b"."]
        endings = [each for each in endings if each[1:].isalnum()] or [""]
        files = [
            _config_file(site, lead, f"{stem}/{start}{rng.choice(endings)}")
            for start in rng.sample(("a", "A", "b", "ab", "Ab", "1"), rng.randint(1, 4))
        ]
        return stem, files
    if lookup in ("host", "user"):
        return rng.choice(HOSTS if lookup == "host" else USERS), []
    if lookup:
        return rng.choice((f"{stem}.out", f"{stem}.out", f"missing/{stem}", ".")), []
    choices = [word for word in usage.words if word in usage.valid] or usage.words
    if choices and site.chance(0.85):
        value = rng.choice(choices)
        return (f"{value} {random_word(site, lead)}" if site.chance(0.15) else value), []
    return _one_line(random_word(site, lead)), []


def _config_file(site: Site, lead: Lead, name: str) -> File:
    usages = Manual.of(site).usages
    known = [each for each, usage in usages.items() if usage.valid and not usage.needs]
    options = [
        Option(each, site.rng.choice(usages[each].valid))
        for each in site.rng.sample(known, min(2, len(known)))
    ]
    if site.chance(0.2):
        options.append(Option(PROBE))
    return File(name, b"".join(file.data for file in site.target.config_files(options)))


def _pick_name(site: Site, source: Source, known: list[str]) -> str | None:
    origin = site.origin
    if origin and origin.source is source and origin.name and site.chance(0.8):
        return origin.name
    named = [each.name for each in site.origins if each.source is source and each.name]
    pool = named if named and site.chance(0.6) else known
    return site.rng.choice(pool) if pool else None


def put_option(site: Site, lead: Lead, name: str) -> Scenario:
    manual, scenario = Manual.of(site), lead.scenario
    usage = manual.usages.get(name) or Usage()
    if usage.needs and site.chance(0.95):
        section = manual.section(site, usage.needs)
        if section.options[0].name not in {option.name for option in scenario.launch.options}:
            scenario = set_up(site, scenario, section)
    value, files = _value(site, lead, name, usage)
    # A name that the server matches only as a prefix wants something after it.
    option = Option(name + ("" if name[-1].isalnum() else site.rng.choice(("key", "k", ""))), value)
    options = scenario.launch.options
    same = [at for at, other in enumerate(options) if other.name == name]
    if same and site.chance(0.75):
        start = site.rng.choice(same)
        options = spliced(options, start, start + 1, [option])
    else:
        roll = site.rng.random()
        start = site.rng.randint(0, len(options)) if roll < 0.1 else len(options)
        start = 0 if usage.first or roll > 0.9 else start
        options = spliced(options, start, start, [option])
    return Scenario(with_files(evolve(scenario.launch, options=options), files), scenario.steps)


def set_option(site: Site, lead: Lead) -> Scenario | None:
    name = _pick_name(site, Source.OPTION, list(Manual.of(site).usages))
    return None if name is None else put_option(site, lead, name)


def set_any_option(site: Site, lead: Lead) -> Scenario | None:
    """Mostly one that belongs to a section which the launch has already."""
    manual = Manual.of(site)
    present = {option.name for option in lead.scenario.launch.options}
    fitting = [
        name
        for name, usage in manual.usages.items()
        if not usage.needs or manual.section(site, usage.needs).options[0].name in present
    ]
    return put_option(site, lead, site.rng.choice(fitting)) if fitting else None


def _pick_option(site: Site, lead: Lead) -> int | None:
    launch = lead.scenario.launch
    named = [
        at for at, o in enumerate(launch.options) if site.origin and o.name == site.origin.name
    ]
    pool = (named if site.chance(0.6) else []) or added_options(site, launch)
    if not pool or site.chance(0.1):
        pool = list(range(len(launch.options)))
    return site.rng.choice(pool) if pool else None


def reword_option(site: Site, lead: Lead) -> Scenario | None:
    if (at := _pick_option(site, lead)) is None:
        return None
    options, rng = lead.scenario.launch.options, site.rng
    words, new = options[at].value.split(" "), _one_line(random_word(site, lead))
    place = rng.randrange(len(words))
    reworded = rng.choice(
        (
            spliced(words, place, place + 1, [new]),
            spliced(words, place, place + 1, [new]),
            spliced(words, place, place + 1, [words[place] + new]),
            spliced(words, place, place + 1, [words[place][:-1] + new]),
            (*words, new),
            (*words, new),
            words[:place],
        )
    )
    option = Option(options[at].name, " ".join(reworded))
    return with_launch(lead.scenario, options=spliced(options, at, at + 1, [option]))


def rearrange_options(site: Site, lead: Lead) -> Scenario | None:
    """Drop an option, move it, or repeat it and those after it."""
    if (at := _pick_option(site, lead)) is None:
        return None
    options, roll = lead.scenario.launch.options, site.rng.random()
    rest = spliced(options, at, at + 1)
    if roll < 0.5:
        return with_launch(lead.scenario, options=rest)
    if roll < 0.8:
        place = site.rng.randint(0, len(rest))
        return with_launch(lead.scenario, options=spliced(rest, place, place, [options[at]]))
    return with_launch(
        lead.scenario, options=(*options, *options[at : site.rng.randint(at + 1, len(options))])
    )


def reload(site: Site, lead: Lead) -> Scenario | None:
    """Change the config or a file while the server runs, and tell it so."""
    scenario, launch = lead.scenario, lead.scenario.launch
    changes: list[Step] = []
    if launch.files and site.chance(0.5):
        changes.append(WriteFile(changed_file(site, site.rng.choice(launch.files))))
    else:
        move = site.rng.choice((set_option, set_any_option, reword_option, rearrange_options))
        if (changed := move(site, lead)) is None:
            return None
        before, after = (changed.launch, launch) if site.chance(0.3) else (launch, changed.launch)
        launch = with_files(before, [file for file in after.files if file not in before.files])
        changes.append(Reconfigure(after.options))
    at = pick_place(site, lead)
    notice = Restart() if site.chance(0.1) else pick_signal(site)
    return with_steps(Scenario(launch, scenario.steps), at, at, *changes, notice)


def set_flag(site: Site, lead: Lead) -> Scenario | None:
    flag = _pick_name(site, Source.FLAG, [*Manual.of(site).flags, PROBE])
    arguments, roll = lead.scenario.launch.arguments, site.rng.random()
    if flag is None or roll < 0.1:
        return with_launch(
            lead.scenario, arguments=arguments[: site.rng.randint(0, len(arguments))]
        )
    words: tuple[str, ...] = (
        (flag, _one_line(random_word(site, lead))) if site.chance(0.5) else (flag,)
    )
    words *= site.rng.choice((1, 1, 1, 1, 2, 17))
    return with_launch(lead.scenario, arguments=words if roll < 0.35 else (*arguments, *words))


def set_variable(site: Site, lead: Lead) -> Scenario | None:
    if (name := _pick_name(site, Source.VARIABLE, Manual.of(site).variables)) is None:
        return None
    variables = dict(lead.scenario.launch.variables) | {name: _one_line(random_word(site, lead))}
    return with_launch(lead.scenario, variables=tuple(sorted(variables.items())))
