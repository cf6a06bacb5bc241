"""Who competes. A new contestant is a function from `Entry` to `Result`, and a row here."""

from collections.abc import Callable, Mapping
from functools import partial

import aflplusplus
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

CONTESTANTS = {
    PROJECT: Contestant("Coverage Coach", "#0072b2", project.compete, seeded=True),
    "undirected": Contestant(
        "Diagnosis off",
        "#e69f00",
        partial(project.compete, options=("--plugins", "undirected")),
        seeded=True,
    ),
    "afl++": Contestant(
        "AFL++", "#cc79a7", aflplusplus.compete, {"afl-fuzz": "afl++", "afl-clang-fast": "afl++"}
    ),
    "suite": Contestant(
        "mosquitto's own suite",
        "#009e73",
        suite.compete,
        {"unshare": "util-linux", "ip": "iproute2", "openssl": "openssl"},
        budgeted=False,
    ),
}
