"""The account of every row of an input."""

from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Tally:
    """`read` always equals `used` plus everything in `skipped`."""

    read: int = 0
    used: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    truncated: int = 0
    short: int = 0  # rows that end before the header does
    weightless: int = 0  # posts with an empty weight
    notes: list[str] = field(default_factory=list)  # what the reader decided on its own

    def restart(self, notes: list[str]) -> None:
        self.read = self.used = self.truncated = self.short = self.weightless = 0
        self.skipped, self.notes = Counter(), list(notes)

    def __str__(self) -> str:
        line = f"{self.read:,} {'row' if self.read == 1 else 'rows'} read, {self.used:,} used"
        if self.skipped:
            reasons = ", ".join(f"{why}: {n:,}" for why, n in self.skipped.most_common())
            line += f", {self.skipped.total():,} skipped ({reasons})"
        counts = {
            "long posts cut": self.truncated,
            "rows shorter than the header": self.short,
            "empty weights taken as 0": self.weightless,
        }
        return "; ".join(
            [line, *(f"{what}: {n:,}" for what, n in counts.items() if n), *self.notes]
        )
