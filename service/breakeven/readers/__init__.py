"""Outside file formats: bytes in, records out."""
