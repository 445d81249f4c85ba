"""The service's refusals, in the command line's terms."""

import re
from collections.abc import Mapping
from typing import Any

import click

from breakeven.cli.flags import flag_of
from breakeven.cli.printing import printable

_PLACE = re.compile(r"\[\d+\]")
_FLAG_FIELDS = {"workloads": "workload", "price": "hosted", "model": "search"}
"""The fields of a comparison whose flags have other names."""


def describe(problem: Mapping[str, Any]) -> str:
    """Every mistake in a problem document, each on a line of its own."""
    mistakes = problem.get("errors") or [problem]
    lines = [_line(mistake.get("field"), mistake["detail"]) for mistake in mistakes]
    return lines[0] if len(lines) == 1 else "\n  ".join([f"there are {len(lines)} mistakes:", *lines])


def _line(field: str | None, detail: str) -> str:
    if field:
        flag = _flag_for(field)
        detail = f"{field}{f' ({flag})' if flag else ''}: {detail.removeprefix(f'{field}: ')}"
    return printable(detail)


def _flag_for(field: str) -> str | None:
    """The running command's flag for a field, unless the field may have come from a request file."""
    context = click.get_current_context(silent=True)
    if context is None or context.params.get("request"):
        return None
    name = _PLACE.sub("", field).rpartition(".")[2]
    flags = {flag for parameter in context.command.params for flag in parameter.opts}
    names = name, _FLAG_FIELDS.get(name, name), name.removesuffix("s")
    return next((flag for flag in map(flag_of, names) if flag in flags), None)
