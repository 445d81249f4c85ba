"""Each format reads an `Upload` into a `PriceList` of hosted models.

A price of 0 is unknown, and is skipped. But 0 for cache reads is free, and 0 for cache writes means the
input rate. A model that embeds, reranks or classifies has an output rate of 0. Reasoning is priced as
output. Where a list has no batch rate for cache reads, they keep their standard one.
"""
