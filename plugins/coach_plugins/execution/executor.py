"""Chooses the server for each play, and puts the result together."""

import shutil
from collections.abc import Hashable
from functools import cached_property, lru_cache, partial
from pathlib import Path

from coach_plugins.execution import isolation, limits
from coach_plugins.execution.binaries import inspect_binary
from coach_plugins.execution.board import Trait
from coach_plugins.execution.launches import PreparedLaunch, prepare
from coach_plugins.execution.observation import Observer
from coach_plugins.execution.player import Player
from coach_plugins.execution.resident import ResidentServer
from coach_plugins.execution.server import Server, ToolFailure
from coach_plugins.execution.warm import WarmServer
from coach_plugins.execution.workspace import Workspace
from coverage_coach import Ending, Execution, Meter, Scenario, Subject, Watch

#: Enough that a launch which the search keeps coming back to is still known.
_REMEMBERED_LAUNCHES = 512
#: A few seconds' worth: pages that are released and then needed again cost a fault each.
_PLAYS_BETWEEN_RELEASES = 2000
_NOTHING = Watch()
#: runtime/reads.c knows this name too.
_READABLE = "COACH_READABLE"
#: glibc does not overwrite the blocks that it keeps in this cache.
_NO_THREAD_CACHE = {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}


class LockstepExecutor:
    isolate = staticmethod(isolation.isolate)

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._workspace = Workspace(subject.build.modules)
        self._prepare = lru_cache(_REMEMBERED_LAUNCHES)(partial(prepare, subject.target))
        self._servers: dict[Hashable, tuple[Server, Observer]] = {}
        self._plays = 0

    def search(self, scenario: Scenario, watch: Watch | None = None) -> Execution:
        prepared = self._prepare(scenario.launch)
        prepared.plays += 1
        resident = self._can_reside and not prepared.needs_new_process
        # A warm OpenSSL makes every snapshot larger, so launches with TLS get their own process.
        key = (resident, resident and prepared.has_certificates)
        if key not in self._servers:
            self._add(key, self._search_server(*key))
        server, observer = self._servers[key]
        if isinstance(server, ResidentServer):
            server.watched = (watch or _NOTHING).lines
        execution = self._play(server, observer, scenario, prepared, watch)
        if execution.ending is not Ending.FINISHED and server.board.cannot_reside:
            self._can_reside = False
            server.stop()
            return self.search(scenario, watch)
        return execution

    def replay(self, scenario: Scenario, binary: Path | None = None) -> Execution:
        if binary not in self._servers:
            self._add(binary, self._replay_server(binary))
        return self._play(*self._servers[binary], scenario, self._prepare(scenario.launch), None)

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1][0].close()
        self._workspace.close()

    def _play(
        self,
        server: Server,
        observer: Observer,
        scenario: Scenario,
        prepared: PreparedLaunch,
        watch: Watch | None,
    ) -> Execution:
        workspace, board = self._workspace, server.board
        self._plays += 1
        if not self._plays % _PLAYS_BETWEEN_RELEASES:
            isolation.release_free_memory()
        server.begin_play()
        if watch:
            observer.watch(watch)
        if scenario.injects_fault:
            observer.plan_faults(scenario)
        player = Player(self._subject, workspace, server, prepared)
        try:
            workspace.show(prepared.files)
            ending, detail = player.play(scenario.steps)
        except (ToolFailure, OSError) as failure:
            self._abandon(server, observer)
            return Execution(Ending.TOOL_FAILED, 0, detail=str(failure), log=server.log())
        except BaseException:
            self._abandon(server, observer)
            raise
        if board.wrote or not board.span_count:
            workspace.note_changes()
        return Execution(
            ending,
            observer.coverage(workspace.coverage_folder),
            player.replies,
            observer.comparisons() if board.comparison_count else (),
            observer.calls() if board.call_count else (),
            observer.lookups() if board.lookup_count else (),
            player.listeners,
            board.fault_count - board.faults_fired,
            detail,
            server.log(),
            server.stack() if board.stack_size else (),
        )

    def _abandon(self, server: Server, observer: Observer) -> None:
        """Leave nothing of a play that broke off for the next one to find."""
        server.stop()
        self._workspace.note_changes()
        for leftover in self._workspace.coverage_folder.iterdir():
            shutil.rmtree(leftover) if leftover.is_dir() else leftover.unlink()

    def _add(self, key: Hashable, server: Server) -> None:
        observer = Observer(server)
        if isinstance(server, ResidentServer):
            observer.map_lines()
        self._servers[key] = server, observer

    @cached_property
    def _search_meter(self) -> Meter:
        return self._subject.reader.meter(self._subject.build, self._subject.build.search)

    @cached_property
    def _can_reside(self) -> bool:
        return self._subject.build.forkable and bool(self._search_meter.spans)

    def _search_server(self, resident: bool, warm_tls: bool) -> Server:
        command, meter = self._subject.build.search, self._search_meter
        if resident:
            traits = Trait.RESIDENT | Trait.WARM_TLS if warm_tls else Trait.RESIDENT
            return self._server(ResidentServer, command, meter, traits, limits.SEARCH)
        if self._subject.build.warm:
            return self._server(WarmServer, command, meter, Trait.INTERPRETED, limits.REPLAY)
        if meter.spans:
            return self._server(Server, command, meter, Trait(0), limits.SEARCH)
        return self._server(Server, command, meter, Trait.INTERPRETED, limits.INTERPRETED)

    def _replay_server(self, binary: Path | None) -> Server:
        build = self._subject.build
        meter = self._subject.reader.meter(build, build.plain)
        traits, allowed = Trait(0), limits.REPLAY
        if not meter.spans:
            traits, allowed = Trait.INTERPRETED, limits.INTERPRETED
        if binary is None:
            traits = traits or Trait.SCRIBBLED
            return self._server(Server, build.plain, meter, traits, allowed, logs=True)
        command = (str(binary.absolute()),)
        return self._server(Server, command, None, traits | Trait.FOREIGN, allowed, logs=True)

    def _server(
        self,
        kind: type[Server],
        command: tuple[str, ...],
        meter: Meter | None,
        traits: Trait,
        allowed: limits.Limits,
        logs: bool = False,
    ) -> Server:
        program, build = shutil.which(command[0]) or command[0], self._subject.build
        readable = "\n".join(str(path.resolve()) for path in build.readable)
        variables = _NO_THREAD_CACHE if Trait.SCRIBBLED in traits else {}
        return kind(
            self._workspace,
            (program, *command[1:]),
            inspect_binary(Path(program)),
            {**variables, **build.variables, **({_READABLE: readable} if readable else {})},
            meter,
            traits,
            allowed,
            logs,
        )
