"""How fast the executor plays, against how fast the same binary can merely be started.

    python tests/benchmarks/executor.py [REPEATS]

Exits with status 1 unless the search is three times as fast and always gives one coverage map.
"""

import os
import signal
import socket
import sys
import tempfile
import time
from itertools import count
from pathlib import Path
from random import Random
from statistics import median

from attrs import evolve

from coverage_coach import (
    Close,
    Ending,
    Message,
    Open,
    Option,
    Scenario,
    Send,
    Source,
    Wait,
    Watch,
)
from coverage_coach.commands import log_to_stderr
from coverage_coach.composing.composition import Composition

BAR = 3
#: The two rates are measured in turns, so that a change in the machine's load affects both.
ROUNDS = 10
THREADED = Path(__file__).parents[1] / "plugins/described/relay/coach.toml"
PERSISTENT = Message("CONNECT", {"client_id": "a", "clean_start": False, "keepalive": 10})
STEPS = (
    Open("a"),
    Send("a", PERSISTENT),
    Send("a", Message("SUBSCRIBE", {"filters": [{"topic": "t/#", "qos": 2}]})),
    Open("b"),
    Send("b", Message("CONNECT", {"client_id": "b"})),
    Send("b", Message("PUBLISH", {"topic": "t/1", "qos": 2, "retain": True, "payload": "x"})),
    Send("b", Message("PUBREL")),
    Send("a", Message("PUBREC")),
    Close("a"),
    Wait(60),
    Open("a"),
    Send("a", PERSISTENT),
)


def cold_starts(subject, repeats):
    """Starts a second of the search build, with no runtime, up to the point where it listens."""
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    options = (Option("listener", f"{port} 127.0.0.1"), *subject.target.baseline().options[1:])
    with tempfile.TemporaryDirectory() as folder:
        [config] = subject.target.config_files(options)
        path = Path(folder, config.name)
        path.write_bytes(config.data)
        command = [*subject.build.search, "-c", str(path)]
        began = time.perf_counter()
        for _ in range(repeats):
            log, sink = os.pipe()
            actions = [(os.POSIX_SPAWN_DUP2, sink, 2)]
            pid = os.posix_spawn(command[0], command, {}, file_actions=actions)
            os.close(sink)
            with os.fdopen(log, "rb") as lines:
                assert any(line.endswith(b" running\n") for line in lines)
                os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        return repeats / (time.perf_counter() - began)


def timed(play, repeats):
    for _ in range(3):
        play()
    began = time.perf_counter()
    results = [play() for _ in range(repeats)]
    return repeats / (time.perf_counter() - began), results


def measure(name, play, repeats):
    rate, results = timed(play, repeats)
    assert all(result.ending is Ending.FINISHED for result in results)
    maps = len({result.coverage for result in results})
    transcripts = len({tuple(result.replies) for result in results})
    print(f"{name:34}{rate:8,.0f}{repeats:9,}{maps:6}{transcripts:13}")
    return maps


def measure_threaded(repeats):
    composition = Composition(str(THREADED))
    subject = composition.subject(None, ())
    executor, scenario = composition.executor(subject), Scenario(subject.target.baseline(), STEPS)
    measure("threaded C++: search, 12 steps", lambda: executor.search(scenario), repeats)
    measure("threaded C++: replay, 12 steps", lambda: executor.replay(scenario), repeats)
    executor.close()


def main(repeats):
    log_to_stderr()
    composition = Composition("mosquitto")
    subject = composition.subject(None, (), analyse=False)
    composition.executor.isolate()
    executor = composition.executor(subject)
    program, baseline = subject.program, subject.target.baseline()
    scenario = Scenario(baseline, STEPS)
    serial = count(10**6)

    def one_off(scenario):
        options = (*scenario.launch.options, Option("max_queued_bytes", str(next(serial))))
        return evolve(scenario, launch=evolve(scenario.launch, options=options))

    setup = subject.target.setup(Source.TLS, Random(0), plain=True)
    secure = Scenario(
        evolve(baseline, options=baseline.options + setup.options, files=setup.files),
        (Open("a", tls=setup.tls), Send("a", PERSISTENT)),
    )
    short = Scenario(baseline, STEPS[:2])
    publishing = [i for i, line in enumerate(program.lines) if "handle_publish" in line.file]
    few, every = Watch(frozenset(publishing[:20])), Watch(frozenset(range(len(program.lines))))
    search, replay, fewer = executor.search, executor.replay, max(1, repeats // 5)

    print(f"{'':34}{'a second':>8}{'repeats':>9}{'maps':>6}{'transcripts':>13}")
    maps = measure("search, 12 steps", lambda: search(scenario), repeats)
    measure("  with a launch used once", lambda: search(one_off(scenario)), repeats)
    measure("  watching 20 lines", lambda: search(scenario, few), repeats)
    measure("  watching every line", lambda: search(scenario, every), fewer)
    measure("  watching calls", lambda: search(scenario, Watch(calls=True)), fewer)
    measure("search, 2 steps", lambda: search(short), repeats)
    measure("search, 2 steps over TLS", lambda: search(secure), fewer)
    measure("  with a launch used once", lambda: search(one_off(secure)), fewer)
    measure("replay, 12 steps", lambda: replay(scenario), fewer)
    measure("replay, 2 steps over TLS", lambda: replay(secure), max(1, fewer // 4))
    each = max(1, repeats // ROUNDS)
    rounds = [
        (timed(lambda: search(scenario), each)[0], cold_starts(subject, max(1, each // 3)))
        for _ in range(ROUNDS)
    ]
    executor.close()
    print(f"{'a cold start alone':34}{median(cold for _, cold in rounds):8,.0f}")
    measure_threaded(fewer)
    ratio = median(rate / cold for rate, cold in rounds)
    print(f"\nThe search plays 12 steps {ratio:.1f} times as fast as the binary starts.")
    return ratio >= BAR and maps == 1


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1000))
