"""Azure's public LLM inference traces, as github.com/Azure/AzurePublicDataset describes them."""

from breakeven.readers.header import Header
from breakeven.readers.traffic.layout import Layout


def layout(header: Header) -> Layout | None:
    time, input, output = map(header.find, ("TIMESTAMP", "ContextTokens", "GeneratedTokens"))
    return (
        Layout(format="azure", time=time, input=input, output=output) if time and input and output else None
    )
