"""Outside file formats: bytes in, records out."""

from breakeven.readers.dispatch import read

__all__ = ["read"]
