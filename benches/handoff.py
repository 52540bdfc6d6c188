"""What lies between two agents, in time and in CPU."""

import ctypes
import os
import resource
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from statistics import median

from project import AGENT, Project, save, scratch
from report import Bench, Row, ms

PR_SET_CHILD_SUBREAPER = 36
SHELL_LOOP = """
for SUPERLOOP_ITERATION in $(seq 50); do
    for SUPERLOOP_ROLE in planner implementer tester reviewer; do "$0"; done
done
"""


@dataclass(frozen=True)
class Pace:
    """In seconds; medians, but for `cpu`, which is the mean for an iteration."""

    handoff: float
    across_gate: float
    across_commit: float
    iteration: float
    cpu: float

    def __str__(self) -> str:
        return (
            f"across the gate {ms(self.across_gate)}, across the commit {ms(self.across_commit)}, "
            f"an iteration {ms(self.iteration)}"
        )


def gap_after(project: Project, *roles: str) -> float:
    pairs = zip(project.stamps("exit"), project.stamps("start")[1:], strict=False)
    return median(start.at - end.at for end, start in pairs if end.role in roles)


def shell_handoff(bench: Bench) -> float:
    with scratch(bench.binary) as project:
        save(project.stage / "tasks/PHASE_1.MD", "")
        names = ("SUPERLOOP_LOOP", "SUPERLOOP_TURN", "SUPERLOOP_ROLE", "SUPERLOOP_ITERATION")
        project.env |= dict.fromkeys(names, "0") | {"SUPERLOOP_DESK": str(project.stage)}
        project.run("sh", "-c", SHELL_LOOP, str(AGENT))
        return gap_after(project, "planner", "tester")


def cpu_of_descendants() -> float:
    """Waits for them all, since a process counts only once it is reaped."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def pace(project: Project, last_iteration: int, loop: str = "work") -> Pace:
    project.env["ITERATIONS"] = str(last_iteration)
    project.add(loop)
    save(project.stage / "stamps", "")
    # Keepers detach. This makes them our children, so that their CPU counts.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    before = cpu_of_descendants()
    project.superloop("run", loop)
    cpu = cpu_of_descendants() - before
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
    planners = [start.at for start in project.stamps("start") if start.role == "planner"]
    return Pace(
        handoff=gap_after(project, "planner", "tester"),
        across_gate=gap_after(project, "implementer"),
        across_commit=gap_after(project, "reviewer"),
        iteration=median(later - earlier for earlier, later in pairwise(planners)),
        cpu=cpu / len(planners),
    )


def small(bench: Bench) -> Iterator[Row]:
    """The middle one of five rounds, each with a shell loop of its own."""
    rounds = []
    for _ in range(5):
        with scratch(bench.binary) as project:
            rounds.append((shell_handoff(bench), pace(project, bench.size(30))))
    shell, seen = sorted(rounds, key=lambda it: it[1].handoff / it[0])[len(rounds) // 2]
    times = seen.handoff / shell
    figures = f"{ms(seen.handoff)}, {times:.1f}x {ms(shell)}; {seen}"
    yield Row("Hand-off", "150 ms", f"{figures}; its CPU {ms(seen.cpu)}", seen.handoff <= 0.150)


def git_status(project: Project) -> float:
    began = time.perf_counter()
    project.run("git", "status")
    return time.perf_counter() - began


def large(bench: Bench, files: int) -> Iterator[Row]:
    files = bench.size(files)
    with scratch(bench.binary, files) as project:
        seen = pace(project, bench.size(10))
        status = median(git_status(project) for _ in range(9))
    times = seen.handoff / status
    figures = f"{ms(seen.handoff)}, {times:.1f}x {ms(status)}; {seen}"
    yield Row(f"Hand-off among {files:,} files", "3x `git status`", figures, times <= 3)
