"""A real Chromium with no window, which can reach only files and loopback addresses."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.programs import find_chromium

# A test's own name for loopback, as a hostile site would have one. No other name resolves.
REBOUND = "rebound.test"
_OFFLINE = [
    f"--host-resolver-rules=MAP {REBOUND} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--disable-quic",
]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE)
        try:
            yield browser
        finally:
            browser.close()
