"""Limits on the work of one import, which all its files share."""

from functools import partial

from breakeven.budget import Budget
from breakeven.errors import TooLargeError
from breakeven.values import MAX_REQUESTS, MAX_UPLOAD_BYTES


class Allowance:
    """An amount of some resource. Spending more than there is refuses the import as too large."""

    def __init__(self, amount: int, refusal: str, budget: Budget | None = None) -> None:
        """`refusal` may hold `{}` for the amount. Spending raises once `budget` is cancelled."""
        self.left = amount
        self._refusal = refusal.format(f"{amount:,}")
        self._budget = budget or Budget()

    def spend(self, amount: int) -> None:
        self._budget.stop_if_cancelled()
        self.left -= amount
        if self.left < 0:
            raise TooLargeError(self._refusal)


class Allowances:
    """Each limit is set so that the worst input takes some hundreds of megabytes, or some seconds."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()
        allow = partial(Allowance, budget=self.budget)
        size = f"an import takes at most {MAX_UPLOAD_BYTES >> 20} MiB, also after decompression"
        self.bytes = allow(MAX_UPLOAD_BYTES, size)
        self.utf8_bytes = allow(MAX_UPLOAD_BYTES, f"{size}, as UTF-8")
        self.lines = allow(3 * MAX_REQUESTS, "an import takes at most {} lines: split it")
        self.json_values = allow(
            5_000_000,  # of about 100 bytes each in memory
            "an import takes about {} values of JSON: split it, or leave out the details of each request",
        )
        self.workbook_tags = allow(
            2_500_000,  # four or five to a cell
            "the workbooks have too many cells (about 500,000 fit): save the table as CSV",
        )
        self.workbook_cells = allow(
            5_000_000,  # openpyxl fills in the gaps between cells, and between rows
            "the workbooks span over {} cells: delete the unused rows and columns, or save as CSV",
        )
        self.table_cells = allow(
            10_000_000,  # of 8 bytes each if they are empty, and about 60 if not
            "the tables have over {} cells, counting empty ones: delete the unused columns, or split them",
        )
        self.dates_in_words = allow(
            5_000,  # of about 2 ms each
            "an import takes at most {} different dates in words: write them as 2026-01-31",
        )
        self.price_figures = allow(
            200_000,  # rows, cells of money and sets of rates, of some tens of microseconds each
            "an import takes at most {} rows and figures: split the file",
        )
        self.titles = allow(300_000, "no header was found in {} cells: send only the tables")
