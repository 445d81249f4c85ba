"""A tool's traffic format is a plain table that is known by its titles, plus what the tool defines."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from breakeven.readers.files.header import Header
from breakeven.readers.formats import Format
from breakeven.readers.traffic.layout import Layout
from breakeven.readers.traffic.titles import layout_of


def tool_format(
    name: str, description: str, *signatures: Sequence[str], **defined: Any
) -> Format[Header, Layout]:
    """A header is the tool's if it has all the titles of one signature. `defined` are fields of Layout."""

    def read(header: Header) -> Layout | None:
        is_the_tools = any(all(map(header.has, titles)) for titles in signatures)
        layout = layout_of(header) if is_the_tools else None
        return layout and replace(layout, **defined)

    return Format(name, description, read)
