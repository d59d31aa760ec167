"""What the user says about a file that does not say it itself."""

from dataclasses import dataclass

from wcrt.model.run import Finding, Severity
from wcrt.model.units import NS_PER


@dataclass(frozen=True)
class Hints:
    unit: str | None = None
    column: str | None = None
    decimal: str | None = None
    """`point` or `comma`."""
    length_ns: int | None = None

    def scale(self, usual: str, other: str, why: str) -> tuple[int, Finding]:
        """Nanoseconds per count for a tool that writes one of two units and does not say which."""
        if self.unit in (usual, other):
            unit, message = self.unit, f"Read as {self.unit}, as --unit says."
        else:
            unit, message = usual, f"The file names no unit. Read as {usual}; pass --unit {other} {why}."
        return NS_PER[unit or usual], Finding("unit", Severity.NOTE, message)
