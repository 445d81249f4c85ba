"""Comparing text without its accents."""

import re
import unicodedata


def unaccented(text: str) -> str:
    """`é` gives `e`. Ligatures and wide forms are spelled out too."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
