"""A server whose one process plays again and again, from snapshots of its memory."""

from functools import cached_property

from coach_plugins.execution.board import SNAPSHOTS, Board, Order, Watching
from coach_plugins.execution.launches import PreparedLaunch, pack
from coach_plugins.execution.server import Server, ToolFailure

#: A snapshot costs about one start-up, and half of all launches are played only once.
_PLAYS_BEFORE_KEEPING = 2
_NEEDS_START_UP = int(Watching.STRINGS | Watching.CALLS | Watching.LOOKUPS)


class ResidentServer(Server):
    #: The lines that this play watches.
    watched: frozenset[int] = frozenset()
    _replacements = 0

    @cached_property
    def _kept(self) -> dict[PreparedLaunch, tuple[int, frozenset[int]]]:
        """Each snapshot's number and the lines that compared before it; least recent first."""
        return {}

    @cached_property
    def _command_words(self) -> bytes:
        return pack(self._command)

    def start(self, prepared: PreparedLaunch, first: bool) -> None:
        board, kept = self.board, self._kept
        if board.replacements != self._replacements:  # it was killed between plays
            self.stop()
        self._clear_start()
        if not self._leader:
            self._replacements = board.replacements
            self._spawn((), {"LD_BIND_NOW": "1"})
        self.running = True
        if first and prepared in kept:
            number, compared = kept[prepared] = kept.pop(prepared)
            if not board.watching & _NEEDS_START_UP and self.watched.isdisjoint(compared):
                board.resume_from = number
                self.run(Order.BEGIN)
                return
        elif first and prepared.keepable and prepared.plays >= _PLAYS_BEFORE_KEEPING:
            self._start_and_keep(prepared)
            return
        self._start_from_main(prepared)

    def _start_from_main(self, prepared: PreparedLaunch) -> None:
        board, launch = self.board, prepared.launch
        self.put(Board.words.offset, self._command_words + prepared.words)
        board.argument_count = len(self._command) + len(launch.arguments)
        board.variable_count = len(launch.variables)
        self.run(Order.BEGIN)

    def _start_and_keep(self, prepared: PreparedLaunch) -> None:
        board, kept = self.board, self._kept
        if len(kept) == SNAPSHOTS:
            del kept[next(iter(kept))]
        used = {number for number, _ in kept.values()}
        board.keep_as = number = min(set(range(1, SNAPSHOTS + 1)) - used)
        board.watching |= Watching.SITES
        self._start_from_main(prepared)
        board.watching &= ~int(Watching.SITES)
        if board.kept:
            kept[prepared] = number, frozenset(board.compared[: board.compared_count])
        else:
            prepared.keepable = False

    def _ended(self, report: bytes) -> None:
        if not report:
            raise ToolFailure(self.board.failure.decode() or "the resident server died")
        if self.board.replacements != self._replacements:
            self._replacements = self.board.replacements
            self._kept.clear()

    def _reap(self) -> None:
        # The first process is only the supervisor, so its status says nothing.
        self.stop()

    def stop(self) -> int:
        self._kept.clear()
        return super().stop()
