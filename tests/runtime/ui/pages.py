"""The page's server in a thread of the test, and short ways to use the page."""

import io
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx2
import openpyxl
import uvicorn
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from onbelay import Permissions, ScriptedModel
from onbelay.runtime.agent_file import AgentFile
from onbelay.runtime.server.app import listen
from onbelay.runtime.server.scheduler import Scheduler
from onbelay.runtime.ui.access import PageRules
from onbelay.runtime.ui.app import make_page_app
from onbelay.runtime.ui.models import ModelSwitch
from tests.servers import until

expect.set_options(timeout=30_000)


class Site:
    """`play` and `parts` say what the next run gets."""

    def __init__(self, folder, load=None, **permissions):
        file = AgentFile(permissions=Permissions(**permissions))
        self.parts = file.options(folder)
        self.scheduler = Scheduler(file, self.parts, 8)
        self.switch = ModelSwitch(self.scheduler, load or (lambda *given: ScriptedModel([])))
        self.rules, self._stack = PageRules.new(), ExitStack()

    def __enter__(self):
        self._stack.enter_context(self.scheduler)
        self.switch.choose("script:scripted")
        listener = self._stack.enter_context(listen("127.0.0.1", 0, True))
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.address = f"{self.origin}/#key={self.rules.token}"
        app = make_page_app(self.scheduler, self.switch, self.rules)
        options = {"log_level": "error", "lifespan": "off", "timeout_graceful_shutdown": 1}
        server = uvicorn.Server(uvicorn.Config(app, **options))
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        self._stack.callback(thread.join)
        self._stack.callback(setattr, server, "should_exit", True)
        until(lambda: server.started)
        headers = {"Authorization": f"Bearer {self.rules.token}"}
        client = httpx2.Client(base_url=self.origin, headers=headers, timeout=60, trust_env=False)
        self.web = self._stack.enter_context(client)
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def play(self, *actions, **options):
        self.parts["model"] = ScriptedModel(actions, **options)

    def run(self, goal, *actions):
        self.play(*actions)
        return self.web.post("/runs", json={"goal": goal, "wait": True}).json()


@contextmanager
def serving_page(*words):
    """The command itself. It gives the address that it prints."""
    command = [sys.executable, "-m", "onbelay", *words, "--no-browser", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.send_signal(signal.SIGINT)
            said = server.stderr.read()
    assert server.returncode == 0 and "Traceback" not in said, said


def say(tab, text):
    expect(tab.locator("#thread > *").first).to_be_visible()
    tab.get_by_label("Message").fill(text)
    tab.keyboard.press("Enter")
    expect(tab.get_by_label("Message")).to_have_value("")


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).last.click()


def texts(scope, selector):
    expect(scope.locator(selector).first).to_be_attached()
    return scope.locator(selector).all_text_contents()


def check_looks(tab, name):
    """Wide and light, then narrow and dark. With ONBELAY_SHOTS set, pictures go to that folder."""
    for width, scheme in ((400, "dark"), (1180, "light")):
        tab.set_viewport_size({"width": width, "height": 780})
        tab.emulate_media(color_scheme=scheme)
        found = Axe().run(tab).response["violations"]
        serious = [one for one in found if one["impact"] in ("serious", "critical")]
        assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == []
        boxes = "[...document.querySelectorAll('body, #scroller, #panel, .content')]"
        assert tab.evaluate(f"() => {boxes}.every(box => box.scrollWidth <= box.clientWidth)")
        if folder := os.environ.get("ONBELAY_SHOTS"):
            tab.screenshot(path=Path(folder, f"{name}-{scheme}.png"))


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(data := io.BytesIO())
    return data.getvalue()
