"""Folders that sit at the top of a checkout, and inside the package in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_TOP = _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parents[1]

MIGRATIONS = _TOP / "migrations"
CONTRACT = _TOP / "openapi" / "openapi.json"
WEB = _PACKAGE / "web"
