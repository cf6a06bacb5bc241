"""A server that is slow to start, and so stays loaded between plays. See `Build.warm`."""

from coach_plugins.execution.board import Order
from coach_plugins.execution.launches import PreparedLaunch
from coach_plugins.execution.server import Server

#: runtime/warm.c knows this name too. The path itself is never opened.
_NEXT_PLAY = {"COACH_NEXT_PLAY": "/dev/null/next-play"}


class WarmServer(Server):
    _started_with: object = None

    def start(self, prepared: PreparedLaunch, first: bool) -> None:
        launch = prepared.launch
        self._clear_start()
        # An interpreter's own comparisons say nothing of the server, and watching them is slow.
        self.board.watching = 0
        if self._leader and self._started_with == (launch.arguments, launch.variables):
            self.running = True
            self.run(Order.BEGIN)
            return
        self.stop()
        self._started_with = launch.arguments, launch.variables
        self._spawn(launch.arguments, dict(launch.variables) | _NEXT_PLAY)
        self.running = True
        self._await_turn()

    def _ended(self, report: bytes) -> None:
        if not report:
            super()._ended(report)
