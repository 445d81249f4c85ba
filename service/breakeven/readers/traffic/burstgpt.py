"""BurstGPT, as github.com/HPMLL/BurstGPT describes it.

Times are seconds from midnight on the first day. A failed request has no response tokens.
"""

from breakeven.readers.header import Header
from breakeven.readers.traffic.layout import Clock, Layout


def layout(header: Header) -> Layout | None:
    time, input, output = map(header.find, ("Timestamp", "Request tokens", "Response tokens"))
    if not (time and input and output and header.has("Log Type", "Total tokens")):
        return None
    return Layout(
        format="burstgpt", time=time, input=input, output=output, time_unit="s", clock=Clock.MIDNIGHT
    )
