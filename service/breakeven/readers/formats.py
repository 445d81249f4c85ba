"""The protocol of a file format, which benchmarks, prices and traffic all follow.

A format is one module that defines `FORMAT`. Putting it in a folder of formats is all that registers it.
"""

import importlib
import pkgutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Generic, NamedTuple, TypeVar

from breakeven.errors import BreakevenError
from breakeven.readers.files.header import Header
from breakeven.readers.upload import Upload

Source = TypeVar("Source")
Content = TypeVar("Content")


class Precedence(IntEnum):
    """The order in which formats are tried. Those of equal precedence go by their modules' names."""

    CONSOLE_LOG = auto()  # A log may start like JSON, and would then be refused as damaged JSON.
    EXTENSION = auto()  # It has all the fields of another tool's format, and more.
    TOOL = auto()
    PLAIN_TABLE = auto()  # It accepts many titles, including those that tools write.


class Need(NamedTuple):
    what: str
    example: str
    """A title that would do."""
    is_met: Callable[[Header], object]


@dataclass(frozen=True)
class Format(Generic[Source, Content]):
    name: str
    """The `format` in the reply to an import."""
    description: str
    """Completes "send ..." in the refusal of a file that no format recognises."""
    read: Callable[[Source], Content | None]
    """Gives None, or nothing, if the source is in another format. Raises InvalidError if it is damaged."""
    precedence: Precedence = Precedence.TOOL
    needs: Sequence[Need] = ()
    """The columns of a plain table, so that one which lacks only one of them is told which."""


class Formats(Generic[Source, Content]):
    """All the formats in one package. They take the same source, and give the same kind of content."""

    def __init__(self, package: str, kind_of_file: str) -> None:
        folders = importlib.import_module(package).__path__
        modules = (
            importlib.import_module(f"{package}.{each.name}") for each in pkgutil.iter_modules(folders)
        )
        self._formats: list[Format[Source, Content]] = sorted(
            (module.FORMAT for module in modules), key=lambda format: format.precedence
        )
        *others, last = dict.fromkeys(format.description for format in self._formats)
        choices = f"{', '.join(others)}, or {last}" if others else last
        self._list_of_formats = f"is not {kind_of_file} that can be read: send {choices}"

    def refusal(self, upload: Upload) -> str:
        """Follows the place of a file that no format recognises."""
        needs = [need for format in self._formats for need in format.needs]

        def unmet(header: Header) -> list[Need]:
            return [need for need in needs if not need.is_met(header)]

        with suppress(BreakevenError):
            for table in upload.tables(lambda header: len(list(header)) > 1 and len(unmet(header)) == 1):
                [need] = unmet(table.header)
                return f"has no column for {need.what}: add one, with a title such as `{need.example}`"
        return self._list_of_formats

    def read(self, source: Source) -> tuple[str, Content] | None:
        """The name of the first format that recognises the source, and what it read."""
        for format in self._formats:
            if content := format.read(source):
                return format.name, content
        return None
