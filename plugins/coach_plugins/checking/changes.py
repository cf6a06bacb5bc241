"""`--changed-since REV`: work on the lines that a change touches."""

import os
import re
import shutil
import subprocess
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

import structlog

from coverage_coach import CoachError, Program, Settings, Subject, hookimpl

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)
_WHOLE_FILE = range(1, 2**31)
#: The same answer whatever the user's git configuration.
_DIFF = ("diff", "--relative", "--find-renames", "--no-ext-diff", "--no-textconv", "--no-color")


@hookimpl
def coach_select(settings: Settings, subject: Subject) -> list[int] | None:
    if settings.changed_since is None:
        return None
    source = settings.source or subject.target.source
    if source is None or not source.is_dir():
        raise CoachError("--changed-since needs --source with a folder in a git repository")
    files = {line.file for line in subject.program.lines}
    changes = changed_lines(source, settings.changed_since, files)
    lines = touched(subject.program, changes)
    structlog.get_logger().info(
        f"changed since {settings.changed_since}", executable_lines=len(lines)
    )
    return lines


def _git(folder: Path, *arguments: str, may_fail: bool = False) -> str:
    if shutil.which("git") is None:
        raise CoachError("--changed-since needs git, which is not installed")
    done = subprocess.run(
        ["git", "--literal-pathspecs", "-C", folder, *arguments], capture_output=True
    )
    if done.returncode and not may_fail:
        reason = os.fsdecode(done.stderr).partition("\n")[0].removeprefix("fatal: ")
        raise CoachError(f"--changed-since: {folder}: {reason}")
    return os.fsdecode(done.stdout)


def _base(folder: Path, revision: str) -> str:
    """Where this branch left `revision`: what others have added there since is not our change."""
    _git(folder, "rev-parse", "--show-toplevel")
    wanted = f"{revision.strip()}^{{commit}}"
    commit = _git(folder, "rev-parse", "-q", "--verify", "--end-of-options", wanted, may_fail=True)
    if not commit:
        raise CoachError(
            f"--changed-since: {folder} has no revision {revision!r} (a shallow clone may lack it)"
        )
    return (_git(folder, "merge-base", commit.strip(), "HEAD", may_fail=True) or commit).strip()


def changed_lines(folder: Path, revision: str, files: Collection[str]) -> dict[str, list[range]]:
    """For those of `files` that differ, committed or not. A deletion is an empty range."""
    base = _base(folder, revision)

    def known_as(path: str) -> str | None:
        # The folder may be a package's own, whose files are named with the package in front.
        return next((f for f in (path, f"{folder.resolve().name}/{path}") if f in files), None)

    untracked = _git(folder, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    changes = {file: [_WHOLE_FILE] for path in untracked if (file := known_as(path))}
    for paths in _changed_paths(folder, base):
        if file := known_as(paths[-1]):
            exact = ("--unified=0", "--inter-hunk-context=0", "--ignore-all-space", "--text")
            hunks = _HUNK.findall(_git(folder, *_DIFF, *exact, base, "--", *paths))
            changes[file] = [range(int(at), int(at) + int(size or 1)) for at, size in hunks]
    return changes


def _changed_paths(folder: Path, base: str) -> Iterator[list[str]]:
    """A renamed file comes with its old name first."""
    words = iter(_git(folder, *_DIFF, "--name-status", "-z", base, "--").split("\0")[:-1])
    for status in words:
        yield [next(words) for _ in range(2 if status[0] in "RC" else 1)]


def touched(program: Program, changes: dict[str, list[range]]) -> list[int]:
    """A change to no executable line, such as a deletion, touches the statement above it."""
    by_file = defaultdict(list)
    for index, line in enumerate(program.lines):
        by_file[line.file].append((line.number, index))
    chosen: list[int] = []
    for file, ranges in changes.items():
        lines = sorted(by_file[file])
        for change in ranges:
            first = bisect_left(lines, (change.start + (not change),))
            inside = lines[first : bisect_left(lines, (change.stop,))]
            chosen += (index for _, index in inside)
            if not inside and first:
                _, above = lines[first - 1]
                if change.start < program.functions[program.lines[above].function].last_line:
                    chosen.append(above)
    return list(dict.fromkeys(chosen))
