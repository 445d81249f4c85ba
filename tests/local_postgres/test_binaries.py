"""The choice among installed programs, and the download's bookkeeping, with scripts for programs."""

import sys

import pytest

from breakeven.errors import SetupError
from breakeven.local_postgres import binaries
from breakeven.local_postgres.folder import Folder


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    for part in (path, path.parent):
        part.chmod(0o755)
    return path


def install(folder, version, programs=("postgres", "initdb", "pg_dump", "pg_restore")):
    for program in programs:
        script(folder / program, f"echo '{program} (PostgreSQL) {version}'")
    return folder


@pytest.fixture
def folder(scratch, monkeypatch):
    monkeypatch.setattr(binaries, "_download_dir", lambda _: scratch)
    monkeypatch.setattr(binaries, "_installed", list)
    return Folder.inside(scratch)


def test_old_and_client_only_installs_are_passed_over(scratch, folder, monkeypatch):
    installs = [
        install(scratch / "old", "9.6.24"),
        install(scratch / "client", "17.2", ["pg_dump", "pg_restore"]),
        install(scratch / "good", "16.4 (Debian 16.4-1)"),
    ]
    monkeypatch.setattr(binaries, "_installed", lambda: installs)
    assert binaries.find_binaries(folder) == scratch / "good"


def test_a_cluster_gets_programs_of_its_own_major_version(scratch, folder, monkeypatch):
    installs = [install(scratch / "new", "18.1"), install(scratch / "same", "15.9")]
    monkeypatch.setattr(binaries, "_installed", lambda: installs)
    folder.path.mkdir()
    folder.account.make_private_directory(folder.cluster)
    (folder.cluster / "PG_VERSION").write_text("15\n")
    assert binaries.find_binaries(folder) == scratch / "same"


def test_a_failed_download_names_the_alternatives_and_is_made_again_only_once(scratch, folder, monkeypatch):
    source = install(scratch / "source", "17.6")
    fails = 'mkdir -p "$5/half"; echo no network >&2; exit 1'
    monkeypatch.setattr(sys, "executable", str(script(scratch / "fake/python", fails)))
    with pytest.raises(SetupError, match=r"no network.*apt install postgresql-17.*DATABASE_URL"):
        binaries.find_binaries(folder)

    script(scratch / "fake/python", f'mkdir "$5" && cp -R "{source}" "$5/bin"')
    assert binaries.find_binaries(folder) == scratch / "postgresql-17/bin"
    assert not (scratch / "postgresql-17/half").exists()

    script(scratch / "fake/python", fails)
    assert binaries.find_binaries(folder) == scratch / "postgresql-17/bin"
