"""Checks a launch and turns it into files and words, once however often it is played."""

from collections.abc import Sequence
from functools import lru_cache

from attrs import define

from coach_plugins.execution.board import Board
from coverage_coach import MODULES_FOLDER, CoachError, File, Launch, Target

#: They would load other code, or make coverage be written elsewhere.
_REFUSED_VARIABLES = (
    *("LD_", "GLIBC_TUNABLES", "GCONV_PATH", "GCOV_", "PYTHON", "NODE_OPTIONS", "COVERAGE_"),
    *("OPENSSL_CONF", "OPENSSL_ENGINES", "OPENSSL_MODULES", "ASAN_OPTIONS", "COACH_READABLE"),
)
#: Libraries read these before main, which a resident process has already passed.
_EARLY_VARIABLES = ("MALLOC_", "OPENSSL_", "SSL_", "TZ", "LANG", "LC_", "LOCPATH")
_LONGEST_NAME = 255
#: The rest of the board's room is for the command that starts the server.
_MOST_WORD_BYTES = Board.words.size // 2


@define(eq=False)
class PreparedLaunch:
    launch: Launch
    files: dict[str, bytes]
    #: Arguments and then variables, as the board holds them.
    words: bytes
    needs_new_process: bool
    has_certificates: bool
    plays: int = 0
    #: False once its start-up has turned out to be one that no snapshot can stand in for.
    keepable: bool = True


def prepare(target: Target, launch: Launch) -> PreparedLaunch:
    for name, _ in launch.variables:
        if not name or "=" in name:
            raise CoachError(f"{name!r} cannot be the name of an environment variable")
        if name.startswith(_REFUSED_VARIABLES):
            raise CoachError(f"a scenario may not set {name}: it changes how the server is loaded")
    words = pack([*launch.arguments, *(f"{name}={value}" for name, value in launch.variables)])
    if len(words) > _MOST_WORD_BYTES:
        raise CoachError(f"the arguments and variables exceed {_MOST_WORD_BYTES} bytes")
    files = checked([*target.config_files(launch.options), *launch.files])
    return PreparedLaunch(
        launch,
        files,
        words,
        needs_new_process=any(name.startswith(_EARLY_VARIABLES) for name, _ in launch.variables),
        has_certificates=any(b"-----BEGIN" in data for data in files.values()),
        keepable=launch.fault is None,
    )


def pack(words: Sequence[str]) -> bytes:
    for word in words:
        if "\0" in word:
            raise CoachError(f"an argument or variable cannot hold a NUL character: {word!r}")
    try:
        return "".join(f"{word}\0" for word in words).encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise CoachError("an argument or variable is not valid Unicode") from None


def checked(files: Sequence[File]) -> dict[str, bytes]:
    return {_checked_name(file.name): file.data for file in files}


@lru_cache(maxsize=1024)
def _checked_name(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise CoachError(f"the file {name!r} would lie outside the scratch folder")
    if not parts or "\0" in name or len(name.encode(errors="replace")) > _LONGEST_NAME:
        raise CoachError(f"{name!r} cannot be the name of a file")
    if parts[0] == MODULES_FOLDER:
        raise CoachError(f"the file {name!r} would lie among the build's own modules")
    return "/".join(parts) + "/" * name.endswith("/")
