"""What can be checked of the manual without running it. tests/end_to_end/test_readme.py runs it."""

import re
import runpy
import shlex
from contextlib import suppress

import click
import pytest

from tests.manual import commands
from tests.repos import CHECKOUT
from trainbisect.cli.main import trainbisect

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{path.name}" for path in (CHECKOUT / "docs").glob("*.md"))]


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text(), flags=re.DOTALL | re.MULTILINE)


def anchors(path):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_to_a_file_and_a_heading(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = (CHECKOUT / page).parent / name if name else CHECKOUT / page
        return target.exists() and (not anchor or anchor in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(CHECKOUT / page))
    assert [link for link in links if not resolves(link)] == []


def parse(typed):
    name, *words = shlex.split(typed, comments=True)
    trainbisect.commands[name].make_context(name, words)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_parses(page):
    for line in commands(page):
        for typed in re.findall(r"(?:^|exec |run |&& )trainbisect (.*?)(?= &&|$)", line):
            parse(typed)
    for mentioned in re.findall(r"`trainbisect ([a-z]+\b[^`]*)`", prose(CHECKOUT / page)):
        with suppress(click.MissingParameter, click.BadOptionUsage):  # a sentence may leave out the values
            parse(mentioned)


def test_the_readme_leads_to_every_page():
    readme = (CHECKOUT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in readme] == []


def test_the_reference_has_the_flags_of_today():
    script = runpy.run_path(str(CHECKOUT / "scripts/flag_reference.py"))
    page = script["PAGE"].read_text()
    assert page == script["updated"](page), "run: python scripts/flag_reference.py"
