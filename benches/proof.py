"""What a proof costs: runs of the suite, agent calls, and the time to compare results."""

import json
import time
from collections.abc import Iterator

from project import AGENT, Project, save, scratch
from report import Bench, Row, ms

CODE = "def add(a, b):\n    return a + b\n"
TEST = (
    "import unittest\nfrom calc import {name}\n\n\n"
    "class Test(unittest.TestCase):\n    def test_{name}(self):\n        self.assertEqual({name}(2, 2), 4)\n"
)
SPEC = "# Multiply\n\n## Acceptance Criteria\n\n- AC-1: mul(2, 2) is 4.\n"
# A new function with a new test file is the dearest honest change: its test does not load on the base.
# Each loop's files differ, or the second would be served the first one's results.
IMPLEMENTER = f"""
if [ "$SUPERLOOP_ROLE" = implementer ]; then
    printf 'def mul(a, b):\\n    return a * b\\n' >> calc.py
    printf '%s' '{TEST.format(name="mul")}' > test_mul.py
    echo "# $SUPERLOOP_LOOP" | tee -a calc.py >> test_mul.py
fi
echo '{{"AC-1": {{"file": "test_mul.py", "test": "test_mul"}}}}' > "$SUPERLOOP_DESK/coverage.json"
exec '{AGENT}'
"""


def commit(project: Project, files: dict[str, str]) -> None:
    for name, text in files.items():
        save(project.root / name, text)
    project.run("git", "add", *files)
    project.run("git", "commit", "-qm", "Change")


def counts(bench: Bench, mode: str, loops: list[str]) -> list[tuple[int, int]]:
    """The runs of the suite and the agent calls, after each of these loops on one base."""
    with scratch(bench.binary) as project:
        commit(project, {"calc.py": CODE, "test_add.py": TEST.format(name="add"), ".gitignore": "__pycache__\n"})
        tests = {"commands": ['echo >> "$STAGE/runs"; python3 -m unittest'], "probe_seconds": 0}
        runners = {"script": {"command": ["sh", "-c", IMPLEMENTER]}}
        config = {"runners": runners, "defaults": {"proof": mode, "tests": tests}}
        save(project.root / ".superloop/config.json", json.dumps(config))
        seen = []
        for loop in loops:
            save(project.spec(loop), SPEC)
            project.superloop("run", loop)
            seen.append((len((project.stage / "runs").read_text()), len(project.stamps("start"))))
        return seen


def runs(bench: Bench) -> Iterator[Row]:
    [(usual, usual_calls)] = counts(bench, "off", ["one"])
    [(first, calls), (both, _)] = counts(bench, "strict", ["one", "two"])
    per_loop = both - first - usual
    per_base = first - usual - per_loop
    seen = f"{per_loop} a loop, {per_base} a base, {calls - usual_calls} calls"
    met = per_loop <= 4 and per_base <= 2 and calls == usual_calls
    yield Row("What a proof adds to a loop that is right first time", "4 runs a loop, 2 a base, no call", seen, met)


def results(bench: Bench) -> Iterator[Row]:
    def seconds(tests: int) -> float:
        with scratch(bench.binary) as project:
            lines = "".join(f"ok - module_{number // 100}::test_{number}\n" for number in range(tests))
            commit(project, {"tests/old.tap": lines})
            commit(project, {"tests/new.tap": "ok - new\n"})
            began = time.monotonic()
            test = "cat tests/*.tap; echo 1..0"
            proof = json.loads(project.superloop("verify", "--base", "HEAD~", "--json", "--test", test))
            if proof["ran"] != tests + 1:
                raise RuntimeError(f"{proof['ran']} results were read")
            return time.monotonic() - began

    size = bench.size(50_000)
    few, many = (min(seconds(tests) for _ in range(3)) for tests in (1, size))
    yield Row(f"Reading and comparing {size:,} results, in three runs", "1 s", ms(many - few), many - few < 1)
