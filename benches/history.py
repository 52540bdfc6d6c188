"""Makes many loops and long histories quickly, out of copies of what a real loop left."""

import json
import os
import shutil
from pathlib import Path

from project import Project, save

LOOP = "first"
TURNS_IN_ITERATION = 6
# Most of a finished turn's folders, and nothing that a decision reads.
KEEPSAKES = shutil.ignore_patterns("desk", "replaced")


def complete_loop(project: Project) -> None:
    """Of two iterations, so that the first can be repeated."""
    project.env["ITERATIONS"] = "2"
    project.add(LOOP)
    project.superloop("run", LOOP)
    shutil.copytree(project.loops / LOOP, project.stage / "complete")


def multiply_loops(project: Project, total: int) -> None:
    original = project.stage / "complete"
    for number in range(len(project.states()), total):
        copy = project.loops / f"copy-{number}"
        shutil.copytree(original, copy, ignore=shutil.ignore_patterns("turns"))
        shutil.copytree(original / "turns", copy / "turns", ignore=KEEPSAKES, copy_function=os.link)
        project.add(copy.name)


def multiply_turns(project: Project, total: int) -> None:
    """Repeats the first iteration until there are at least so many turns."""
    turns = project.loops / LOOP / "turns"
    originals = sorted(turns.rename(project.stage / "turns").glob("[0-9]*"))
    repeats = -((len(originals) - total) // TURNS_IN_ITERATION)
    planned = [(turn, lap) for lap in range(repeats) for turn in originals[:TURNS_IN_ITERATION]]
    planned += [(turn, repeats) for turn in originals]
    for number, (turn, lap) in enumerate(planned, start=1):
        copy_turn(turn, turns, number, lap)
    for derived in ("checkpoint.json", "ledger.json"):
        (project.loops / LOOP / derived).unlink()


def bring_into_memory(project: Project) -> None:
    """Has the system cache the turns' records, so that the disk is not what is measured."""
    for record in project.loops.glob("*/turns/*/re*.json"):
        record.read_bytes()


def copy_turn(turn: Path, turns: Path, number: int, later_by: int) -> None:
    copy = turns / f"{number:04}-{turn.name.partition('-')[2]}"
    shutil.copytree(turn, copy, ignore=KEEPSAKES, copy_function=os.link)
    request, result = (json.loads((turn / name).read_text()) for name in ("request.json", "result.json"))
    request |= {"number": number, "id": f"{LOOP}-{number:04}-{number:012x}"}
    request["iteration"] += later_by
    save(copy / "request.json", json.dumps(request, indent=2))
    save(copy / "result.json", json.dumps(result | {"order": number}, indent=2))


def lengthen_logs(project: Project, size: int) -> None:
    """The events, and each turn's output."""
    folder = project.loops / LOOP
    events = (folder / "events.jsonl").read_text()
    save(folder / "events.jsonl", events * (size // len(events) + 1))
    line = "An agent says what it is doing.\n"
    for log in folder.glob("turns/*/output.log"):
        save(log, line * (size // len(line)))
