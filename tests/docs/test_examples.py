"""Each page's `curl` and `breakeven` examples run in order, and print what the page says that they do."""

import json
import os
import re
import subprocess
from pathlib import Path

import click
import pytest

from breakeven.cli import main
from tests.support.programs import require_program
from tests.support.service import PROGRAM, environment
from tests.support.subset import differences

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_RUNNABLE = re.compile(r"curl |(\.venv/bin/)?breakeven (import|list|recommend|compare|status|autoscaler) ")

_COMMAND_LINE = re.compile(r"^(?:\$ )?(?:\.venv/bin/)?breakeven ([^#\n]*)", re.MULTILINE)


def examples(page):
    """Each runnable block, with the language and text of the block after it."""
    blocks = _BLOCK.findall(page.read_text(encoding="utf-8"))
    pairs = zip(blocks, [*blocks[1:], ("", "")], strict=False)
    return [(text, *after) for (language, text), after in pairs if language == "sh" and _RUNNABLE.match(text)]


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page, own_api):
    bash = require_program("bash")
    require_program("curl")
    variables = environment(
        BREAKEVEN_URL=own_api.url, PATH=f"{PROGRAM.parent}{os.pathsep}{os.environ['PATH']}"
    )
    for command, language, shown in examples(page):
        script = command.replace("http://127.0.0.1:8000", own_api.url).replace(".venv/bin/", "")
        failing = 'curl() { command curl --noproxy "*" --fail-with-body "$@"; }\n'
        run = subprocess.run(
            [bash, "-ec", failing + script], cwd=ROOT, env=variables, capture_output=True, text=True
        )
        shows_refusal = language == "json" and re.search(r'"status": 4\d\d', shown)
        assert run.returncode == 0 or shows_refusal, f"{command}\n{run.stdout}{run.stderr}"
        if language == "json":
            assert differences(json.loads(shown), json.loads(run.stdout), 0.02, whole_lists=False) == [], (
                command
            )
        elif language == "text":
            printed = run.stdout.replace(own_api.url, "http://127.0.0.1:8000").split()
            for line in filter(lambda line: line.strip() != "...", shown.splitlines()):
                assert " ".join(line.split()) in " ".join(printed), f"{command}\n{run.stdout}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]


def test_the_readme_lists_every_page():
    manual = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    assert {ROOT / target for target in re.findall(r"\]\((docs/[^)#]*)", manual)} == set(PAGES[1:])


def test_every_guide_has_an_example_that_runs():
    guides = [page for page in PAGES if page.parent.name == "guides"]
    assert guides
    assert [page.name for page in guides if not examples(page)] == []


def test_commands_that_cannot_run_here_name_only_real_flags():
    """`measure`, `verify` and the operator's commands need an engine or a database of their own."""
    blocks = [text for page in PAGES for _, text in _BLOCK.findall(page.read_text(encoding="utf-8"))]
    lines = _COMMAND_LINE.findall("\n".join(blocks).replace("\\\n", " "))
    assert any(line.startswith("verify ") for line in lines)
    for line in lines:
        command, words = main, line.split()
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), words.pop(0))
        assert command, line
        known = {flag for option in command.get_params(click.Context(command)) for flag in option.opts}
        assert {word for word in words if word.startswith("--")} <= known, line
