"""How soon, and at what cost, the daemon answers a saved tick."""

import math
import time
from collections.abc import Iterator
from statistics import median

import system
from history import LOOP, complete_loop
from project import Process, Project, save, scratch, wait
from report import Bench, Row, ms

SETTLE_MS = 20


class Ticker:
    """Ticks and unticks a task of a loop that is paused, so that no agent answers."""

    def __init__(self, project: Project, tasks: int = 10) -> None:
        self.project, self.ticked = project, False
        self.events = project.loops / LOOP / "events.jsonl"
        self.others = "".join(f"- [ ] Task number {number}\n" for number in range(1, tasks))
        project.machine(settle_ms=SETTLE_MS)
        save(project.loops / LOOP / "pause", "")

    def tick(self) -> int:
        """Returns where the answer will be in the events."""
        end = self.events.stat().st_size
        self.ticked = not self.ticked
        save(self.project.tasks(LOOP), f"- [{'x' if self.ticked else ' '}] The first task\n{self.others}")
        return end

    def await_answer(self, start: int) -> None:
        with self.events.open("rb") as events:
            events.seek(start)
            wait("a hand_edit event", lambda: b'"hand_edit"' in events.read(), every=0.001)

    def start_daemon(self) -> tuple[Process, float]:
        """Also returns how long it took to answer a tick that was saved while it was down."""
        start, began = self.tick(), time.perf_counter()
        daemon = self.project.daemon()
        self.await_answer(start)
        took = time.perf_counter() - began
        await_quiet(daemon, 0.5)
        return daemon, took

    def answer(self, daemon: Process) -> tuple[float, float]:
        """The delay beyond the settle time, and the daemon's CPU until it is quiet again."""
        cpu, began = system.cpu_seconds(daemon.pid), time.perf_counter()
        self.await_answer(self.tick())
        delay = time.perf_counter() - began - SETTLE_MS / 1000
        await_quiet(daemon, 0.04)
        return delay, system.cpu_seconds(daemon.pid) - cpu


def await_quiet(daemon: Process, seconds: float) -> None:
    def is_quiet() -> bool:
        before = system.cpu_seconds(daemon.pid)
        time.sleep(seconds)
        return system.cpu_seconds(daemon.pid) == before

    wait("the daemon to be quiet", is_quiet, every=0)


def tick(bench: Bench) -> Iterator[Row]:
    with scratch(bench.binary) as project:
        complete_loop(project)
        ticker = Ticker(project)
        daemon, _ = ticker.start_daemon()
        delays = sorted(ticker.answer(daemon)[0] for _ in range(bench.size(200)))
    p99 = delays[math.ceil(len(delays) * 0.99) - 1]
    figures = f"{ms(p99)}; median {ms(median(delays))}, of {len(delays)}"
    yield Row("A saved tick to its event, beyond the settle time, p99", "50 ms", figures, p99 <= 0.05)
