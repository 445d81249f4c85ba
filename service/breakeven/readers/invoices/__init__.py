"""Reads a cloud's FOCUS export, and keeps what belongs to each deployment.

Importing this package loads DuckDB, so the service does that only when an invoice arrives.
"""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from breakeven.budget import Budget
from breakeven.catalog.deployment import InvoiceRows
from breakeven.errors import InvalidError, TooLargeError
from breakeven.invoices.lines import Export
from breakeven.readers.invoices.allocation import Allocation
from breakeven.readers.invoices.files import TAG_COLUMNS, ExportFile, open_file
from breakeven.readers.invoices.matching import Matcher
from breakeven.readers.invoices.sandbox import explained, sandbox
from breakeven.readers.invoices.scan import scan


def read_export(files: Sequence[Path], rules: Mapping[str, InvoiceRows], budget: Budget) -> Export:
    """The files lie in a folder of their own, and `rules` are by the deployment's id.

    A file that is given twice is read once.
    """
    matcher, allocation = Matcher(rules), Allocation()
    lacking: dict[str, str] = {}
    with sandbox(files[0].parent, budget) as connection:
        for number, path in _distinct(files):
            with _about(f"file {number}" if len(files) > 1 else "the file"), explained():
                file = open_file(connection, path)
                allocation.add(scan(connection, file, matcher))
            lacking |= _lacking(file, rules)
    return allocation.export(lacking)


def _distinct(files: Sequence[Path]) -> list[tuple[int, Path]]:
    """The first of each set of equal files, with its number among all."""
    firsts: dict[bytes, tuple[int, Path]] = {}
    for number, path in enumerate(files, 1):
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest() if len(files) > 1 else b""
        firsts.setdefault(digest, (number, path))
    return list(firsts.values())


def _lacking(file: ExportFile, rules: Mapping[str, InvoiceRows]) -> dict[str, str]:
    """The deployments whose rows cannot be told in this file, each with the column that it would take."""
    has = {"Tags": any(map(file.has, TAG_COLUMNS)), "ResourceId": file.has("ResourceId")}
    needs = {deployment: "Tags" if rule.tags else "ResourceId" for deployment, rule in rules.items()}
    return {deployment: column for deployment, column in needs.items() if not has[column]}


@contextmanager
def _about(subject: str) -> Iterator[None]:
    """The package's refusals are worded to follow the file's name."""
    try:
        yield
    except (InvalidError, TooLargeError) as error:
        raise type(error)(f"{subject} {error.detail}") from error
