"""One row of CHECK SHARE."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning", "info"]
    code: str
    object: str
    message: str
    fix: str | None = None  # A statement that fixes the problem.
