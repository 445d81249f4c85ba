"""Sentences, tables and figures for the terminal."""

import shlex
import textwrap
from collections.abc import Iterable, Sequence
from decimal import Decimal

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from breakeven.values import Assumption, Notice

MOST_ROWS = 25
WIDTH = 100
_wrap = textwrap.TextWrapper(WIDTH, "  ", "    ", break_on_hyphens=False, break_long_words=False).fill
_MEANINGS_OF_UNSET = {
    "search.billings": "spot servers are searched only for offline work",
    "search.weight_precisions": "4-bit weights are searched only if the model was published so",
}
"""The filters that leave something out even when they are not given."""


def printable(text: str) -> str:
    """Names come from users, and must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def say(text: str = "") -> None:
    click.echo(printable(text))


def paragraph(text: str) -> None:
    click.echo(textwrap.fill(printable(text), WIDTH, break_on_hyphens=False, break_long_words=False))


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    columns = [
        Column(header, overflow="fold") if i < text_columns else Column(header, justify="right", no_wrap=True)
        for i, header in enumerate(headers)
    ]
    grid = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for row in rows:
        grid.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    console = Console()
    console.width = min(console.width, WIDTH) if console.is_terminal else WIDTH
    console.print()
    console.print(grid)


def money(amount: Decimal | None) -> str | None:
    return None if amount is None else f"{amount:,.2f}"


def command_line(title: str, command: str | None) -> None:
    """Print a shell command, folded before its flags so that it can be pasted as it stands."""
    if not command:
        return
    pieces: list[str] = []
    for word in map(shlex.quote, shlex.split(printable(command))):
        if pieces and not word.startswith("--"):
            pieces[-1] += f" {word}"
        else:
            pieces.append(word)
    lines = [f"  {pieces[0]}"]
    for piece in pieces[1:]:
        if len(f"{lines[-1]} {piece} \\") > WIDTH:
            lines.append(f"    {piece}")
        else:
            lines[-1] += f" {piece}"
    click.echo(f"\n{title}:\n" + " \\\n".join(lines))


def section(title: str, lines: Sequence[str], most: int = MOST_ROWS) -> None:
    if lines:
        say()
        paragraph(f"{title}:")
    for line in lines[:most]:
        click.echo(_wrap(printable(line)))
    if len(lines) > most:
        say(f"  and {len(lines) - most:,} more: see --json")


def worded(notice: Notice) -> str:
    """A warning or a reason, with the field that cures it and its code."""
    return f"{notice.detail}{f' ({notice.field})' if notice.field else ''} [{notice.code}]"


def notices(title: str, found: Sequence[Notice]) -> None:
    section(title, list(dict.fromkeys(map(worded, found))), len(found))


def small_print(warnings: Sequence[Notice], assumptions: Sequence[Assumption], details: bool) -> None:
    """Every decisive warning is spelled out. Without `details`, the notes are only named."""
    notices("Warnings", [each for each in warnings if each.severity != "note"])
    notes = [each for each in warnings if each.severity == "note"]
    if not details:
        codes = ", ".join(dict.fromkeys(note.code for note in notes))
        say()
        paragraph(f"Add --details for what was assumed{f', and for notes on {codes}' if notes else ''}.")
        return
    notices("Notes", notes)
    assumed = [f"{each.field}={_plain(each.value)}" for each in assumptions if each.value is not None]
    section("Assumed", [", ".join(assumed)] if assumed else [])
    unset = [_with_meaning(each.field) for each in assumptions if each.value is None]
    section("Not given", [", ".join(unset)] if unset else [])


def _with_meaning(field: str) -> str:
    return f"{field} ({_MEANINGS_OF_UNSET[field]})" if field in _MEANINGS_OF_UNSET else field


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:g}"
    return str(value)
