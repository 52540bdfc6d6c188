#!/usr/bin/env python3
"""Measures what the daemon costs, and prints each figure beside its target. Linux only."""

import argparse
import signal
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import calls
import handoff
import proof
import reaction
import scale
import system
from project import binary_at
from report import Bench, Row

CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "calls": calls.calls,
    "handoff": handoff.small,
    "files": partial(handoff.large, files=20_000),
    "huge": partial(handoff.large, files=200_000),
    "tick": reaction.tick,
    "loops": scale.loops,
    "crowd": scale.crowd,
    "turns": scale.turns,
    "logs": scale.logs,
    "tasks": scale.tasks,
    "proof": proof.runs,
    "results": proof.results,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, help="default: build and use target/release/superloop")
    parser.add_argument("--only", metavar="NAME,...", help=f"of {', '.join(CASES)}; default: all")
    parser.add_argument("--quick", action="store_true", help="a tenth of every size, to try the script")
    options = parser.parse_args()
    names = options.only.split(",") if options.only else list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        parser.error(f"there is no case {unknown[0]!r}; the cases are {', '.join(CASES)}")
    bench = Bench(binary_at(options.binary), options.quick)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    began, before, broken = time.monotonic(), system.ticks(), False
    print(f"{system.hardware()}; load {system.load()}\n")
    print("| Measure | Target, at most | Seen | |\n|---|---|---|---|", flush=True)
    for name in names:
        try:
            for row in CASES[name](bench):
                print(row, flush=True)
        except RuntimeError as error:
            broken = True
            print(f"{name} was not measured: {error}", file=sys.stderr)
    stolen, passed = (now - then for now, then in zip(system.ticks(), before, strict=True))
    print(f"\n{time.monotonic() - began:.0f} s; load {system.load()}; {stolen / passed:.0%} of the time stolen")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
