"""Reads a cloud's FOCUS export, and keeps what belongs to each deployment.

Importing this package loads DuckDB, so the service does that only when an invoice arrives.
"""

import tempfile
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


def read_export(files: Sequence[bytes], rules: Mapping[str, InvoiceRows], budget: Budget) -> Export:
    """`rules` are by the deployment's id. A file that is given twice is read once."""
    matcher, allocation = Matcher(rules), Allocation()
    lacking: dict[str, str] = {}
    with tempfile.TemporaryDirectory(prefix="breakeven-") as folder, sandbox(Path(folder), budget) as duck:
        for number, data in enumerate(files, 1):
            if data in files[: number - 1]:
                continue
            with _about(f"file {number}" if len(files) > 1 else "the file"), explained():
                file = open_file(duck, data, Path(folder, f"export-{number}"))
                allocation.add(scan(duck, file, matcher))
                file.path.unlink()
            lacking |= _lacking(file, rules)
    return allocation.export(lacking)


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
