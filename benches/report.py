"""A row of the benchmark's table, and what each case is given."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Bench:
    binary: Path
    quick: bool

    def size(self, full: int) -> int:
        return max(full // 10, 3) if self.quick else full


@dataclass(frozen=True)
class Row:
    measure: str
    target: str
    seen: str
    met: bool

    def __str__(self) -> str:
        return f"| {self.measure} | {self.target} | {self.seen} | {'met' if self.met else 'missed'} |"


def ms(seconds: float) -> str:
    return f"{seconds * 1000:,.{1 if seconds < 0.1 else 0}f} ms"
