"""A real browser, for the tests of pages."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def page(browser):
    """Fails its test on any console error or outside request."""
    problems = []
    context = browser.new_context()
    page = context.new_page()
    page.on("console", lambda message: problems.append(message.text) if message.type == "error" else None)
    page.on("pageerror", lambda error: problems.append(error))
    outside = re.compile(r"^(?!file:|data:|http://127\.0\.0\.1:)")
    context.route(outside, lambda route: (problems.append(route.request.url), route.abort()))
    yield page
    context.close()
    assert not problems
