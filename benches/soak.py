#!/usr/bin/env python3
"""Runs loops, hand edits and kills for a long while. Fails if the daemon grows, or if a turn ran twice."""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path

import system
from project import Project, binary_at, save, scratch, wait

LOOPS = 4
ROUND_SECONDS = 20
# How far the last samples may lie above the first. An allocator keeps some of what was freed.
SLACK = {"memory, MB": 2.0, "descriptors": 0, "watches": 0, "threads": 0, "processes": 0}


class Workshop:
    """A daemon with a steady number of loops, and a person who keeps it busy."""

    def __init__(self, project: Project, chance: random.Random, killed: bool) -> None:
        self.project, self.chance, self.killed = project, chance, killed
        self.counts: Counter[str] = Counter()
        self.loops: list[str] = []
        project.machine(settle_ms=100, quiet_seconds=0)
        project.env["NAP"] = "0.3"
        self.daemon = project.daemon()
        for _ in range(LOOPS):
            self.add_loop()
        self.rest()

    def add_loop(self) -> None:
        self.counts["loops"] += 1
        self.loops.append(f"loop-{self.counts['loops']}")
        self.project.add(self.loops[-1])

    def replace_oldest_loop(self) -> None:
        oldest = self.loops.pop(0)
        self.project.spec(oldest).unlink()
        # It is deleted at the end, since a write of the daemon's may still be landing in it.
        (self.project.loops / oldest).rename(self.project.stage / oldest)
        self.add_loop()

    def reopen(self, loop: str) -> None:
        self.counts["hand edits"] += 1
        tasks = self.project.tasks(loop)
        save(tasks, f"{tasks.read_text()}- [ ] Wish {self.counts['hand edits']}\n")

    def interrupt(self, loop: str) -> None:
        self.counts["hand edits"] += 1
        folder = self.project.loops / loop
        if self.chance.random() < 0.5:
            save(folder / f"inbox/note-{self.counts['hand edits']}.md", "Keep it small.\n")
        else:
            save(folder / "pause", "")
            time.sleep(self.chance.uniform(0, 1))
            (folder / "pause").unlink()

    def kill(self) -> None:
        self.counts["kills"] += 1
        self.check_alive()
        self.daemon.kill()
        self.daemon.wait()
        time.sleep(self.chance.uniform(0, 0.5))
        self.daemon = self.project.daemon()

    def play(self, number: int) -> None:
        if number % 3 == 2:
            self.replace_oldest_loop()
        else:
            loop = self.chance.choice(self.loops)
            self.reopen(loop)
            time.sleep(self.chance.uniform(0, 1))
            self.interrupt(loop)
        for _ in range(2 if self.killed else 0):
            time.sleep(self.chance.uniform(0, 1))
            self.kill()
        self.rest()

    def rest(self) -> None:
        complete = dict.fromkeys(self.loops, "complete")
        try:
            wait("every loop to complete", lambda: self.project.states() == complete, every=2, seconds=120)
        finally:
            self.check_alive()

    def check_alive(self) -> None:
        if self.daemon.poll() is not None:
            raise RuntimeError(f"the daemon ended:\n{(self.project.stage / 'log').read_text()[-2000:]}")

    def sample(self) -> dict[str, float]:
        pid = self.daemon.pid
        return {
            "memory, MB": system.own_memory(pid),
            "descriptors": system.descriptors(pid),
            "watches": system.watches(pid),
            "threads": system.threads(pid),
            "processes": len(system.processes(pid, self.project.root.parent)),
        }

    def account(self) -> list[str]:
        """Prints what was done, and returns the turns that ran twice, under one id or under two."""
        starts = self.project.stamps("start")
        runs = Counter(start.turn for start in starts)
        # A reviewer rightly looks again after a hand edit.
        runs.update(f"{it.loop} {it.role} {it.iteration}" for it in starts if it.role != "reviewer")
        counts = ", ".join(f"{count} {what}" for what, count in self.counts.items())
        print(f"The {'killed' if self.killed else 'long-lived'} daemon: {len(starts)} agent turns, {counts}")
        return [f"{turn} ran {count} times" for turn, count in runs.items() if count > 1]


def growth(title: str, samples: list[dict[str, float]]) -> list[str]:
    """Shows the lowest of each fifth of the time: pooled threads come and go, but a leak stays."""
    faults = []
    print(f"\n| {title} | By fifths of the time | Most |\n|---|---|---|")
    for name in samples[0]:
        values = [sample[name] for sample in samples]
        starts = [len(values) * fifth // 5 for fifth in range(6)]
        lows = [min(values[start : max(end, start + 1)]) for start, end in pairwise(starts)]
        print(f"| {name} | {', '.join(f'{low:.3g}' for low in lows)} | {max(values):.3g} |")
        if lows[-1] > lows[0] + SLACK[name]:
            faults.append(f"{title}: {name} grew")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="default: build and use target/release/superloop")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    binary, chance = binary_at(options.binary), random.Random(options.seed)
    print(f"{system.hardware()}; load {system.load()}; seed {options.seed}", flush=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began = time.monotonic()
    with scratch(binary) as first, scratch(binary) as second:
        steady, killed = Workshop(first, chance, killed=False), Workshop(second, chance, killed=True)
        samples: list[dict[str, float]] = []
        leftovers = []
        while not samples or time.monotonic() - began < options.minutes * 60:
            round_ends = time.monotonic() + ROUND_SECONDS
            steady.play(len(samples))
            killed.play(len(samples))
            time.sleep(max(round_ends - time.monotonic(), 2))
            samples.append(steady.sample())
            leftovers.append({"processes": killed.sample()["processes"]})
        print(f"{(time.monotonic() - began) / 60:.1f} minutes, {len(samples)} samples; load {system.load()}")
        faults = steady.account() + killed.account()
    faults += growth("Long-lived daemon", samples) + growth("Killed daemon", leftovers)
    print("\n" + ("\n".join(faults) or "Nothing grew, and no turn ran twice."))
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
