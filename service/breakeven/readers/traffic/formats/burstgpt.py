"""BurstGPT, as github.com/HPMLL/BurstGPT describes it.

Times are seconds from midnight on the first day. A failed request has no response tokens.
"""

from breakeven.readers.traffic.layout import Clock
from breakeven.readers.traffic.tools import tool_format

_TITLES = ("Timestamp", "Request tokens", "Response tokens")

FORMAT = tool_format(
    "burstgpt",
    "a BurstGPT trace",
    (*_TITLES, "Log Type"),
    (*_TITLES, "Total tokens"),
    time_unit="s",
    clock=Clock.MIDNIGHT,
)
