import pytest

from tests.browser import chromium
from tests.runtime.ui.pages import Site


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def site(folder):
    with Site(folder) as started:
        yield started


@pytest.fixture
def open_tab(browser):
    """No tab may raise an error, break the security policy, or ask another origin for anything."""
    context, faults = browser.new_context(viewport={"width": 1180, "height": 780}), []
    context.set_default_timeout(30_000)

    def open_tab(address):
        tab, origin = context.new_page(), address.partition("/#")[0]
        tab.on("pageerror", faults.append)
        tab.on("console", lambda line: "Failed to load" in line.text or faults.append(line.text))
        tab.on(
            "request", lambda one: one.url.startswith((origin, "data:")) or faults.append(one.url)
        )
        tab.goto(address)
        return tab

    yield open_tab
    context.close()
    assert faults == []
