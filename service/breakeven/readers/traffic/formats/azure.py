"""Azure's public LLM inference traces, as github.com/Azure/AzurePublicDataset describes them."""

from breakeven.readers.traffic.tools import tool_format

FORMAT = tool_format("azure", "an Azure trace", ("TIMESTAMP", "ContextTokens", "GeneratedTokens"))
