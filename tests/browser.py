"""A real browser with no window, which can reach only files and loopback addresses."""

import os
from contextlib import contextmanager
from pathlib import Path

from selenium.webdriver import Firefox, FirefoxOptions, FirefoxService

from tests.programs import CACHE, program


@contextmanager
def browser(home):
    """Selenium's driver. Name a server as 127.0.0.1, since no name is looked up."""
    firefox, options = Path(program("firefox")), FirefoxOptions()
    env = os.environ | {"HOME": str(home), "TMPDIR": str(home)}
    if firefox.is_relative_to(CACHE):
        env["LD_LIBRARY_PATH"] = str(firefox.parent.parent / "lib")
        options.binary_location = str(next(firefox.parent.glob("FirefoxApp/**/firefox")))
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    with Firefox(options, FirefoxService(program("geckodriver"), env=env)) as driver:
        yield driver
