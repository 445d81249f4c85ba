"""Numbers in sentences."""

from decimal import Decimal


def figure(number: Decimal | float | None) -> str | None:
    """Three significant digits, or all the whole ones."""
    if number is None:
        return None
    return f"{number:,.{max(0, 2 - Decimal(str(number)).adjusted()) if number else 0}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
