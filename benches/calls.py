"""How many agent calls a change takes at each pace, and how large their prompts are."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from project import Project, save, scratch
from report import Bench, Row

PASSES = "true"
FAILS_ONCE = '! mkdir "$STAGE/failed" 2>/dev/null'
FAILS_FOR_ONE_ITERATION = '[ "$SUPERLOOP_ITERATION" != 1 ]'


@dataclass(frozen=True)
class Case:
    name: str
    target: int
    test: str = PASSES
    # The first iteration in which the reviewer is content.
    iterations: int = 1
    has_tasks: bool = False
    is_rejected: bool = False


CASES = [
    Case("a plain change", 3),
    Case("with tasks by hand", 2, has_tasks=True),
    Case("a red run and a finding", 6, FAILS_FOR_ONE_ITERATION, iterations=3),
    Case("a plain change and a one-line `reject`", 5, is_rejected=True),
    Case("a plain change and a flaky test", 3, FAILS_ONCE),
]


def calls(bench: Bench) -> Iterator[Row]:
    for case in CASES:
        (lean, lean_bytes), (full, full_bytes) = (play(bench, case, pace) for pace in ("lean", "full"))
        seen = f"lean {lean} ({lean_bytes:,} prompt bytes); full {full} ({full_bytes:,})"
        yield Row(f"Calls: {case.name}", f"{case.target} at lean", seen, lean <= case.target)


def play(bench: Bench, case: Case, pace: str) -> tuple[int, int]:
    with scratch(bench.binary) as project:
        configure(project, pace, case.test)
        project.env["ITERATIONS"] = str(case.iterations)
        project.add("a")
        if case.has_tasks:
            save(project.tasks("a"), "- [ ] Write the file\n")
        project.superloop("run")
        if case.is_rejected:
            project.superloop("reject", "a", "Name the file after the loop.")
            project.superloop("run")
        prompts = project.loops.glob("a/turns/*/prompt.md")
        return len(project.stamps("start")), sum(prompt.stat().st_size for prompt in prompts)


def configure(project: Project, pace: str, test: str) -> None:
    path = project.root / ".superloop/config.json"
    config = json.loads(path.read_text())
    config["defaults"] |= {"pace": pace, "tests": {"commands": [test]}}
    save(path, json.dumps(config))
