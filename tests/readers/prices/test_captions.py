"""Which of a page's headings and labels hold for each table of rents."""

import pytest

from breakeven.errors import InvalidError
from tests.readers.saved_files import imported


def rents(*lines, **options):
    """The GPU and the billing of each table of a page, on which a number stands for a table at that price."""
    table = "|Provider|GPUs|USD per GPU-hour|\n|-|-|-|\n|P{0}|8|{0}|"
    page = "\n\n".join(line if isinstance(line, str) else table.format(line) for line in lines)
    prices = sorted(imported("hardware-prices", page, **options).items, key=lambda each: each.price_per_hour)
    return [f"{price.gpu_name} {price.billing}" for price in prices]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["## H200 spot", 1, "On-demand", 2], ["H200 spot", "H200 on_demand"]),
        (["# H200 pricing", "Spot", 1, "On-demand", 2], ["H200 spot", "H200 on_demand"]),
        (["Spot prices", "## H200", 1, "## B200", 2], ["H200 spot", "B200 spot"]),
        (["# H200 spot", "# Prices", 1], ["H200 spot"]),
        (["## Spot", "We have none left.", "## H200", 1], ["H200 on_demand"]),
        (["# H200", 1, "B200", 2], ["H200 on_demand", "B200 on_demand"]),
        (["## H200 spot", 1, "## B200", 2], ["H200 spot", "B200 on_demand"]),
        (["H200 spot", 1, "B200", 2], ["H200 spot", "B200 on_demand"]),
        (["Spot prices", "As of March", "H200", 1, "B200", 2], ["H200 spot", "B200 spot"]),
        (["# H200", "It costs more than an A100, and spot is not offered.", 1], ["H200 on_demand"]),
        (
            ["## Spot", "### H200", 1, "### B200", 2, "## On-demand", "### H200", 3, "### B200", 4],
            ["H200 spot", "B200 spot", "H200 on_demand", "B200 on_demand"],
        ),
    ],
)
def test_a_table_takes_its_gpu_and_its_billing_from_the_nearest_lines_that_hold_for_it(lines, expected):
    assert rents(*lines) == expected


def test_a_heading_that_mentions_spot_among_other_words_needs_the_billing():
    lines = "## Acme spot prices", "### H200", 1
    with pytest.raises(InvalidError, match="may mean a spot price: give the billing"):
        rents(*lines)
    assert rents(*lines, billing="spot") == ["H200 spot"]
