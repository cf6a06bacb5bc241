"""Turns, time, signals and faults, for each way in which a server can wait."""

import os
import subprocess
from pathlib import Path

import pytest

from coach_plugins.execution import limits
from coach_plugins.execution.limits import Limits, Overtime, Stopwatch
from coverage_coach import EPOCH, Close, Ending, Fault, Message, Open, Restart, Send, Signal, Wait

LOOPS = ["epoll", "poll", "select", "blocking", "sleeping", "worker", "thread-each"]


@pytest.mark.parametrize("how", LOOPS)
def test_each_answer_comes_within_its_own_step(puppet, play, how):
    executions = [play("ping", "ping", Close("a"), Open("a"), "ping", how=how) for _ in range(5)]
    for execution in executions:
        assert execution.ending is Ending.FINISHED, execution.detail
        assert [(reply.step, reply.data) for reply in execution.replies if reply.data] == [
            (step, b"ok\n") for step in (1, 2, 5)
        ]
        assert puppet.ran(execution, "long result = obey")
    assert len({execution.coverage for execution in executions}) == 1


def test_more_small_writes_than_tcp_sends_unacknowledged_arrive_in_their_step(play):
    counts = [1, 1, 1, 12, 40, 1, 200, 30] * 3
    for _ in range(5):
        replies = play(*(f"chatter {count}" for count in counts)).replies
        assert [reply.data for reply in replies if reply.data] == [
            b"." * count + b"ok\n" for count in counts
        ]


@pytest.mark.parametrize("how", LOOPS)
def test_time_passes_only_when_the_scenario_says(puppet, play, how):
    before, after = map(int, puppet.said(play("time", Wait(86400), "time", how=how)))
    assert EPOCH <= before <= EPOCH + 2
    assert 86400 <= after - before <= 86403


@pytest.mark.parametrize("way", ["sleep", "poll", "condition", "semaphore", "timerfd"])
def test_a_thread_wakes_when_its_virtual_time_has_come(play, way):
    execution = play(f"later {way}", Wait(20), Wait(20), how="select")
    assert [(r.step, r.data) for r in execution.replies if r.data] == [(1, b"ok\n"), (3, b"ring\n")]


def test_a_periodic_timer_counts_its_expirations(puppet, play):
    execution = play("timer", Wait(9), "ticks", Wait(26), "ticks", "ticks")
    assert puppet.said(execution) == ["ok", "EAGAIN", "3", "EAGAIN"]


def test_randomness_and_processors_are_the_same_everywhere(puppet):
    steps = ("random", "random", "processors")
    first, second, _ = puppet.said(puppet.search(*steps))
    assert puppet.said(puppet.replay(*steps)) == [first, second, "2"]
    assert first != second


@pytest.mark.parametrize("how", ["epoll", "worker"])
def test_signals_reach_their_handlers(puppet, play, how):
    assert puppet.said(play(Signal("SIGHUP"), Signal("SIGHUP"), "hangups", how=how)) == ["2"]


@pytest.mark.parametrize("how", ["epoll", "worker"])
@pytest.mark.parametrize("last", ["ping", "quit", Signal("SIGHUP")])
def test_an_end_without_exit_handlers_keeps_its_coverage(puppet, play, how, last):
    execution = play("ping", last, how=f"{how} no-handlers")
    assert execution.ending is Ending.FINISHED
    assert puppet.ran(execution, "write(fd, answer")


def test_files_outlast_a_restart_but_not_a_play(puppet, play):
    steps = ("exists saved", "create saved", Restart(), Open("a"), "exists saved")
    for _ in range(3):
        assert puppet.said(play(*steps)) == ["ENOENT", "ok", "ok"]


@pytest.mark.parametrize("how", ["epoll daemon", "worker daemon", "epoll control-port"])
def test_clients_find_the_server(puppet, play, how):
    execution = play("ping", how=how)
    assert (execution.ending, puppet.said(execution)) == (Ending.FINISHED, ["ok"])


def test_a_server_that_opens_sockets_before_main_is_started_anew(puppet_subject, puppeteer):
    puppet = puppeteer(puppet_subject.with_variables({"OPEN_EARLY": "1"}))
    answers = [puppet.said(puppet.search("ping")) for _ in range(3)]
    puppet.executor.close()
    assert answers == [["ok"]] * 3


def test_a_refusal_to_start_has_its_status_and_coverage(puppet, play):
    execution = play(how="")
    assert (execution.ending, execution.detail) == (Ending.REFUSED_TO_START, "exit status 1")
    assert puppet.ran(execution, "count < 2")


@pytest.mark.parametrize("how", ["epoll", "worker"])
def test_a_fault_fails_one_call_in_one_step(puppet, play, how):
    fault = Fault("malloc", errno="ENOMEM")
    execution = play("allocate 8", fault, "allocate 8", "allocate 8", fault, "ping", how=how)
    assert puppet.said(execution) == ["ok", "ENOMEM", "ok", "ok"]
    assert execution.unfired_faults == 1


@pytest.mark.parametrize("how", ["epoll", "worker"])
@pytest.mark.parametrize(
    ("line", "ending", "detail"),
    [
        ("crash", Ending.CRASHED, "SIGSEGV"),
        ("corrupt", Ending.CRASHED, "SIGABRT"),
        ("spin", Ending.TIMED_OUT, "computed for more than"),
        ("deaf", Ending.TIMED_OUT, "did not exit after SIGTERM"),
    ],
)
def test_a_failure_is_a_value_and_spoils_no_later_play(puppet, play, how, line, ending, detail):
    failed, later = play(line, how=how), play("ping", how=how)
    assert failed.ending is ending
    assert detail in failed.detail
    assert puppet.ran(failed, "sscanf(line")
    assert (later.ending, puppet.said(later)) == (Ending.FINISHED, ["ok"])


@pytest.mark.parametrize("how", ["epoll", "worker"])
def test_a_hang_has_the_stack_of_the_thread_that_spins(puppet, monkeypatch, how):
    monkeypatch.setattr(limits, "REPLAY", limits.SEARCH)
    top = puppet.replay("spin", how=how).stack[0]
    command = ["addr2line", "-f", "-e", top.file, hex(top.offset)]
    assert subprocess.check_output(command, text=True).split()[0] == "obey"


def test_other_threads_finish_their_work_before_an_exit_unless_they_spin(puppet, play):
    for _ in range(5):
        assert puppet.ran(play("exit-beside"), 'return "lingered"')
    assert play("exit-beside spinner").ending is Ending.FINISHED


def test_a_log_file_may_be_a_standard_stream(puppet):
    execution = puppet.replay("log /dev/stdout", "log-stream /dev/stderr", "log /proc/self/fd/2")
    assert execution.log.split() == ["opened", "streamed", "opened"]


def test_a_server_that_blocks_for_good_times_out(play):
    assert play("hang").detail == "it blocked outside its event loop"


def test_a_kill_that_no_step_sent_is_no_crash(puppet, play):
    execution = play("killed")
    assert execution.ending is Ending.TOOL_FAILED
    assert execution.detail == "something else killed the server"
    assert puppet.said(play("ping")) == ["ok"]


def test_a_flooded_log_is_cut_short(puppet, play):
    execution = play("flood")
    assert execution.ending is Ending.TIMED_OUT
    assert len(execution.log) <= 1 << 16


def test_large_blocks_take_no_memory_until_the_server_uses_them(puppet, play):
    (resident,) = puppet.said(play(f"reserve {300 << 20}"))
    assert int(resident) < 100 << 20


def test_memory_is_limited(puppet, play):
    assert puppet.said(play(f"allocate {1 << 28}", f"allocate {3 << 30}")) == ["ok", "ENOMEM"]


def test_the_search_does_not_build_a_huge_flood(puppet):
    execution = puppet.search(Send("a", Message("x" * 4096), times=100_000))
    assert (execution.ending, execution.replies) == (Ending.TOOL_FAILED, ())
    assert "over 32 MiB" in execution.detail
    assert puppet.said(puppet.search("ping")) == ["ok"]


def test_replies_are_held_only_up_to_a_limit(play, monkeypatch):
    for name in ("SEARCH", "REPLAY"):
        monkeypatch.setattr(limits, name, Limits(3, 2, 60, reply_mebibytes=1))
    ended = play(*["gush"] * 33)
    assert (ended.detail, list(ended.replies)) == ("it sent more than 1 MiB", [])
    assert sum(len(reply.data) for reply in play(*["gush"] * 31).replies) == 31 * (32768 + 3)


def test_a_use_after_free_is_no_evidence_even_where_it_would_go_unnoticed(puppet):
    own = Path(puppet.subject.build.plain[0])
    assert puppet.replay("stale", binary=own).ending is Ending.FINISHED
    assert puppet.replay(f"allocate {1 << 20}", "stale").ending is Ending.CRASHED


def test_a_slow_step_is_ended_when_it_holds_too_much_memory():
    assert Stopwatch(Limits(9, 9, 9)).check(os.getpid(), conducted=False)
    with pytest.raises(Overtime, match="more than 1 MiB"):
        Stopwatch(Limits(9, 9, 9, mebibytes=1)).check(os.getpid(), conducted=False)


@pytest.mark.parametrize("flag", ["-O2", "--coverage", "-fsanitize=address,undefined"])
def test_the_users_own_binary_is_played(puppet, tmp_path, flag):
    binary = tmp_path / "own"
    source = puppet.subject.build.source_root / "puppet.c"
    subprocess.run(["gcc", "-w", flag, source, "-o", binary, "-ldl", "-lpthread"], check=True)
    for how in ("epoll", "worker", "thread-each no-handlers"):
        execution = puppet.replay("ping", Wait(60), "time", how=how, binary=binary)
        assert execution.ending is Ending.FINISHED, execution.log
        assert int(puppet.said(execution)[1]) - EPOCH in range(60, 64)
        counters = list(tmp_path.glob("*.gcda"))
        assert len(counters) == (flag == "--coverage")
        for file in counters:
            file.unlink()
    if "sanitize" in flag:
        execution = puppet.replay("overflow", binary=binary)
        assert execution.ending is Ending.CRASHED
        assert "heap-buffer-overflow" in execution.log
