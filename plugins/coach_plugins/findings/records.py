"""What one play shows of a bug, and what is known of a bug in the end."""

from enum import StrEnum

from attrs import frozen


class Kind(StrEnum):
    """The gravest first."""

    CRASH = "crash"
    HANG = "hang"
    UNDEFINED = "undefined"
    LEAK = "leak"


@frozen
class Frame:
    """In the server's source, `file` is relative to its root. Elsewhere it names a library."""

    function: str
    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@frozen
class Stack:
    #: `at` for the error itself; `freed at` and `allocated at` for the memory that it touched.
    label: str
    #: Innermost first.
    frames: tuple[Frame, ...]


@frozen
class Symptom:
    kind: Kind
    #: Such as `heap-use-after-free (read of 8 bytes)`.
    error: str
    #: Two symptoms that share any of these are one bug. None of them depends on a line's number.
    signatures: tuple[str, ...]
    #: The frame to blame, if the stack has one in the server's source.
    site: Frame | None = None
    stacks: tuple[Stack, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.error} in {self.site.function}" if self.site else self.error

    def matches(self, other: Symptom) -> bool:
        return not set(self.signatures).isdisjoint(other.signatures)


@frozen
class Needs:
    """What a scenario takes beyond one client on the baseline launch, each as a phrase."""

    faults: tuple[str, ...] = ()
    config: tuple[str, ...] = ()
    harness: tuple[str, ...] = ()


def urgency(symptom: Symptom, needs: Needs) -> tuple[int, bool, bool]:
    """Sorts the gravest first, and of those the ones that take least to bring about."""
    return list(Kind).index(symptom.kind), bool(needs.faults), bool(needs.config)


@frozen
class Finding:
    id: str
    symptom: Symptom
    scenario: str
    #: When the campaign first met it.
    seconds: float
    #: Those without which it does not show.
    sanitizers: tuple[str, ...]
    build: str
    binary: str
    launch: tuple[str, ...]
    needs: Needs
    #: The scenario and the server's replies, in words.
    steps: tuple[str, ...]
    #: Until this is true, `needs` may list more than it takes, and the rest below is not measured.
    minimised: bool = False
    replays: int = 1
    reproduced: int = 1
    #: How the scenario ends on the plain build.
    plain: str = ""
