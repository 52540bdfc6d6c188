"""What Linux says about this machine and its processes."""

import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

PROC = Path("/proc")


def field(path: Path, name: str) -> str:
    """The value of a `name: value` line."""
    pairs = (line.partition(":") for line in path.read_text().splitlines())
    return next((value.strip() for key, _, value in pairs if key.strip() == name), "unknown")


def megabytes(path: Path, name: str) -> float:
    return int(field(path, name).split()[0]) / 1024


def hardware() -> str:
    git = subprocess.run(["git", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    memory = megabytes(PROC / "meminfo", "MemTotal") / 1024
    model = field(PROC / "cpuinfo", "model name")
    return f"{os.cpu_count()} cores ({model}), {memory:.0f} GB, Linux {os.uname().release}, {git}"


def load() -> str:
    return " ".join(f"{average:.1f}" for average in os.getloadavg())


def ticks() -> tuple[int, int]:
    """How long the cores have been kept from this machine by its host, and how long they have existed."""
    counts = [int(count) for count in (PROC / "stat").read_text().split()[1:9]]
    return counts[-1], sum(counts)


def resident(pid: int) -> float:
    """In MB."""
    return megabytes(PROC / f"{pid}/status", "VmRSS")


def own_memory(pid: int) -> float:
    """In MB, without the program's pages, which all its processes share."""
    return megabytes(PROC / f"{pid}/status", "RssAnon")


def threads(pid: int) -> int:
    return int(field(PROC / f"{pid}/status", "Threads"))


def descriptors(pid: int) -> int:
    return len(os.listdir(PROC / f"{pid}/fd"))


def watches(pid: int) -> int:
    count = 0
    for descriptor in (PROC / f"{pid}/fdinfo").iterdir():
        with suppress(OSError):
            count += descriptor.read_text().count("inotify wd:")
    return count


def stat(pid: int) -> list[str]:
    """The fields after the program's name: the state, the parent, and so on."""
    return (PROC / f"{pid}/stat").read_text().rpartition(")")[2].split()


def cpu_seconds(pid: int) -> float:
    """Of a process and all its threads, living or not, read from its CPU clock."""
    return time.clock_gettime((~pid << 3) | 2)


def processes(daemon: int, folder: Path) -> list[int]:
    """The daemon's children, zombies included, and whatever else works under the folder."""
    found = []
    for pid in (int(name) for name in os.listdir(PROC) if name.isdigit()):
        with suppress(OSError):
            if int(stat(pid)[1]) == daemon or (PROC / f"{pid}/cwd").readlink().is_relative_to(folder):
                found.append(pid)
    return found
