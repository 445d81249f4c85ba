"""Batch size and self-hosting cost for language models, from your own measurements."""

from importlib.metadata import version

__version__ = version("breakeven")
