"""Finds the programs that only some tests need."""

import os
import shutil

import pytest


def require_program(*names):
    """The first of these on the PATH. With none, the test is skipped, or in CI fails."""
    found = next(filter(None, map(shutil.which, names)), None)
    if found is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"this test needs {names[0]} on PATH")
    return found
