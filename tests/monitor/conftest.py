import pytest
from playwright.sync_api import expect, sync_playwright

from tests.pipeline.conftest import local_bench, open_bench  # noqa: F401
from tests.support.monitoring import program

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, no other event loop can in this thread."""
    path = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens a page that must log no error, show no dialog, and ask only its own origin."""
    faults, contexts = [], []

    def visit(url, **options):
        origin = url.partition("?")[0]
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        own = origin, "data:", "blob:"
        page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
        page.goto(url)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
