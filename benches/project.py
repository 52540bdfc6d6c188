"""A scratch repository with a HOME of its own, the script agent, and the binary under test."""

import atexit
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

BENCHES = Path(__file__).resolve().parent
AGENT = BENCHES / "agent.sh"
Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Stamp:
    """An agent's start or exit."""

    kind: str
    at: float
    loop: str
    role: str
    iteration: int
    turn: str
    keeper: int


class Project:
    def __init__(self, top: Path, binary: Path) -> None:
        self.binary = binary
        self.root, self.stage = top / "repo", top / "stage"
        self.loops = self.root / ".superloop/loops"
        self.daemons: list[Process] = []
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(top / "home"),
            "STAGE": str(self.stage),
            "GIT_CONFIG_NOSYSTEM": "1",
            "ITERATIONS": "1",
        }
        save(top / "home/.gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n")
        save(self.stage / "stamps", "")

    def begin(self, files: int) -> None:
        """Commits so many files, a hundred to a folder."""
        for number in range(files):
            path = self.root / f"src/{number // 100}/{number}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"File {number % 1000}\n")
        self.run("git", "init", "-q", "-b", "main")
        self.run("git", "add", ".")
        self.run("git", "commit", "-qm", "Begin")
        defaults = {"tests": {"commands": ["true"]}, "max_iterations": 0}
        config = {"runners": {"script": {"command": [str(AGENT)]}}, "defaults": defaults}
        save(self.root / ".superloop/config.json", json.dumps(config))

    def machine(self, **settings: int) -> None:
        save(self.root / "superloop.toml", "".join(f"{key} = {value}\n" for key, value in settings.items()))

    def spec(self, loop: str) -> Path:
        return self.root / f".superloop/specs/{loop}.md"

    def tasks(self, loop: str) -> Path:
        return self.loops / loop / "tasks/PHASE_1.MD"

    def add(self, loop: str) -> None:
        save(self.spec(loop), "# Work\n\nWrite one file.\n")

    def run(self, *command: str) -> str:
        done = subprocess.run(
            command, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr).decode()[-2000:]}")
        return done.stdout.decode()

    def superloop(self, *arguments: str) -> str:
        return self.run(str(self.binary), *arguments)

    def daemon(self) -> Process:
        with (self.stage / "log").open("ab") as log:
            command = [str(self.binary), "daemon"]
            daemon = Process(
                command, cwd=self.root, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self.daemons.append(daemon)
        return daemon

    def states(self) -> dict[str, str]:
        return {loop["id"]: loop["state"] for loop in json.loads(self.superloop("status", "--json"))["loops"]}

    def stamps(self, kind: str) -> list[Stamp]:
        lines = (line.split() for line in (self.stage / "stamps").read_text().split("\n")[:-1])
        stamps = (
            Stamp(what, float(at), loop, role, int(iteration), turn, int(keeper))
            for what, at, loop, role, iteration, turn, keeper in lines
        )
        return [stamp for stamp in stamps if stamp.kind == kind]


@contextmanager
def scratch(binary: Path, files: int = 20) -> Iterator[Project]:
    top = Path(tempfile.mkdtemp(prefix="superloop-bench-")).resolve()
    # Not sooner: for a while after many files are deleted, some file systems make new ones slowly.
    atexit.register(shutil.rmtree, top, ignore_errors=True)
    project = Project(top, binary)
    try:
        project.begin(files)
        yield project
    finally:
        for daemon in project.daemons:
            stop(daemon)


def stop(daemon: Process) -> None:
    daemon.terminate()
    try:
        daemon.wait(30)
    except subprocess.TimeoutExpired:
        daemon.kill()
        daemon.wait()


def save(path: Path, text: str) -> None:
    """By rename, so that nobody sees half of it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(".saving")
    draft.write_text(text)
    draft.replace(path)


def wait(what: str, holds: Callable[[], bool], every: float = 0.1, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise RuntimeError(f"gave up waiting for {what}")
        time.sleep(every)


def binary_at(path: Path | None) -> Path:
    """The given binary, or else a fresh release build."""
    if path:
        return path.resolve(strict=True)
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=BENCHES.parent, check=True)
    return BENCHES.parent / "target/release/superloop"
