"""Who competes. A new contestant is a function from `Entry` to `Result`, and a row here."""

from collections.abc import Callable, Mapping
from functools import partial

import aflplusplus
import coached
import project
import suite
from attrs import Factory, frozen
from results import Entry, Result


@frozen
class Contestant:
    label: str
    colour: str
    compete: Callable[[Entry], Result]
    #: The programs that it needs, each with the Debian package that has it.
    programs: Mapping[str, str] = Factory(dict)
    #: Whether it runs once for each seed.
    seeded: bool = False
    #: False if it runs to its own end.
    budgeted: bool = True


#: The contestant that is compared with all the others.
PROJECT = "coach"
#: AFL++ by itself, and with what this project exports.
ALONE, GUIDED = "afl++", "coached-afl++"

_AFL = {"afl-fuzz": "afl++", "afl-clang-fast": "afl++"}

CONTESTANTS = {
    PROJECT: Contestant("Coverage Coach", "#0072b2", project.compete, seeded=True),
    "undirected": Contestant(
        "Diagnosis off",
        "#e69f00",
        partial(project.compete, options=("--plugins", "undirected")),
        seeded=True,
    ),
    ALONE: Contestant("AFL++", "#cc79a7", aflplusplus.compete, _AFL),
    GUIDED: Contestant("AFL++ after advice", "#d55e00", coached.compete, _AFL),
    "suite": Contestant(
        "mosquitto's own suite",
        "#009e73",
        suite.compete,
        {"unshare": "util-linux", "ip": "iproute2", "openssl": "openssl"},
        budgeted=False,
    ),
}
