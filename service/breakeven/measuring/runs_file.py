"""The file of finished runs, which `breakeven import profiles` reads. It has one line of JSON for each."""

from pathlib import Path

import msgspec

from breakeven.capacity.profile import Point


class RunLine(msgspec.Struct, frozen=True, kw_only=True):
    breakeven_measure: int = 1
    """The version of the format, by which an import knows it."""
    model: str | None = None
    gpus: int
    engine: str | None = None
    prefix_caching: bool | None = None
    failed: int = 0
    point: Point
    drift: float | None = None
    """Set only on a repeat of the first load: the slower of the two over the faster, less 1."""


def append(path: Path, line: RunLine) -> None:
    """Each line is written whole and closed at once, so that an interruption loses no finished run."""
    with path.open("ab") as file:
        file.write(msgspec.json.encode(line) + b"\n")
