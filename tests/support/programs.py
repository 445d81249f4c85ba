"""Finds the programs that only some tests need."""

import os
import shutil
from pathlib import Path

import pytest


def require_program(*names):
    """The first of these on the PATH. With none, the test is skipped, or in CI fails."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        _stop(f"this test needs {names[0]} on PATH")
    return found


def require_node_file(name):
    """The text of a file of tests/node_modules. Without it, the test is skipped, or in CI fails."""
    file = Path(__file__).parents[1] / "node_modules" / name
    if not file.exists():
        _stop(f"this test needs {name}, which `make setup` installs where there is Node")
    return file.read_text()


def _stop(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
