"""Many loops, long histories, large logs and many tasks."""

import json
import resource
import time
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import median

import history
import system
from handoff import pace
from history import LOOP
from project import Project, save, scratch, stop, wait
from reaction import Ticker
from report import Bench, Row, ms

# Two measurements of the same work can differ by this factor.
NOISE = 1.25
RESCAN_SECONDS = 30


@dataclass(frozen=True)
class Cost:
    """In seconds: the start by the clock, and the others in CPU."""

    start: float
    decision: float
    status: float


def status_cpu(project: Project) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    project.superloop("status", LOOP)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cost(bench: Bench, ticker: Ticker) -> Cost:
    daemon, start = ticker.start_daemon()
    decision = median(ticker.answer(daemon)[1] for _ in range(bench.size(15)))
    status = median(status_cpu(ticker.project) for _ in range(bench.size(15)))
    stop(daemon)
    return Cost(start, decision, status)


def compare(measure: str, less: Cost, more: Cost, linear: bool = False) -> Row:
    pairs = {"a decision": (less.decision, more.decision), "`status ID`": (less.status, more.status)}
    figures = "; ".join(f"{name} {ms(old)} to {ms(new)}" for name, (old, new) in pairs.items())
    met = all(new <= old * NOISE * (10 if linear else 1) for old, new in pairs.values())
    return Row(measure, "linear" if linear else "no more CPU", figures, met)


def loops(bench: Bench) -> Iterator[Row]:
    many = bench.size(1000)
    with scratch(bench.binary) as project:
        history.complete_loop(project)
        history.multiply_loops(project, many // 10)
        ticker = Ticker(project)
        less = cost(bench, ticker)
        history.multiply_loops(project, many)
        yield compare(f"From {many // 10:,} loops to {many:,}", less, cost(bench, ticker))

        daemon, _ = ticker.start_daemon()
        before = system.cpu_seconds(daemon.pid)
        time.sleep(RESCAN_SECONDS)
        percent = (system.cpu_seconds(daemon.pid) - before) / RESCAN_SECONDS * 100
        memory = system.resident(daemon.pid)
        if list(project.states().values()).count("complete") < many - 1:
            raise RuntimeError("the copied loops do not read as complete")
    figures = f"{percent:.2f}%, {memory:.0f} MB"
    yield Row(f"Idle with {many:,} loops", "0.5% of a core, 40 MB", figures, percent <= 0.5 and memory <= 40)


def crowd(bench: Bench) -> Iterator[Row]:
    count = bench.size(100)
    with scratch(bench.binary) as project:
        project.machine(slots=count)
        save(project.stage / "hold", "")
        for number in range(count):
            project.add(f"loop-{number}")
        project.daemon()
        wait("every planner to be asleep", lambda: len(project.stamps("start")) >= count, every=0.5)
        keeper = max(system.own_memory(start.keeper) for start in project.stamps("start"))
        (project.stage / "hold").unlink()
        busy = {"running", "queued"}
        wait("every loop to rest", lambda: busy.isdisjoint(project.states().values()), every=2)
        complete = list(project.states().values()).count("complete")
    figures = f"{complete} complete; the largest keeper {keeper:.1f} MB"
    yield Row(
        f"{count} loops at once", "all complete; 3 MB a keeper", figures, complete == count and keeper <= 3
    )


def turns(bench: Bench) -> Iterator[Row]:
    many = bench.size(10_000)
    costs, paces = [], []
    for count in (many // 10, many):
        with scratch(bench.binary) as project:
            history.complete_loop(project)
            history.multiply_turns(project, count)
            history.bring_into_memory(project)
            ticker = Ticker(project)
            costs.append(cost(bench, ticker))
            daemon, restart = ticker.start_daemon()
            stop(daemon)
            (project.loops / LOOP / "pause").unlink()
            iteration = json.loads(project.superloop("status", LOOP))["loops"][0]["iteration"]
            paces.append(pace(project, iteration + bench.size(40), LOOP))
    less, more = costs
    yield compare(f"From {many // 10:,} finished turns to {many:,}", less, more)
    short, long = paces
    figures = f"a hand-off {ms(short.handoff)} to {ms(long.handoff)}"
    figures += f"; an iteration's CPU {ms(short.cpu)} to {ms(long.cpu)}"
    met = long.handoff <= short.handoff * NOISE and long.cpu <= short.cpu * NOISE
    yield Row("The same loop, at work again", "no more", figures, met)
    yield Row(f"A cold start on {many:,} turns", "1 s", ms(restart), restart < 1)
    yield Row("The same, with every derived file deleted", "1 s", ms(more.start), more.start < 1)


def logs(bench: Bench) -> Iterator[Row]:
    megabytes = bench.size(30)
    with scratch(bench.binary) as project:
        history.complete_loop(project)
        ticker = Ticker(project)
        history.lengthen_logs(project, megabytes * 100_000)
        less = cost(bench, ticker)
        history.lengthen_logs(project, megabytes * 1_000_000)
        yield compare(f"From logs of {megabytes / 10:g} MB to {megabytes} MB", less, cost(bench, ticker))


def tasks(bench: Bench) -> Iterator[Row]:
    many = bench.size(10_000)
    with scratch(bench.binary) as project:
        history.complete_loop(project)
        less, more = (cost(bench, Ticker(project, count)) for count in (many // 10, many))
    yield compare(f"From {many // 10:,} tasks to {many:,}", less, more, linear=True)
