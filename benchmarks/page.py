"""How long the page takes to show, in Chromium. `python -m benchmarks.page`, from a clone.

The model is a script, but for the start, during which the default one loads.
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from onbelay import Agent, ScriptedModel
from tests.browser import chromium
from tests.runtime.ui.pages import Site, serving_page, workbook
from tests.scripts import answer, call, fill

TRIES = 3


def time_start(browser, folder):
    fill(folder, {"a.txt": "a"})
    tab, sizes = browser.new_page(), []
    tab.on("response", lambda reply: sizes.append(int(reply.headers["content-length"])))
    started = time.monotonic()
    with serving_page("ui", "-w", folder) as address:
        tab.goto(address)
        tab.locator(".suggestion").first.wait_for()
        seconds = time.monotonic() - started
        tab.close()
    print(f"   {sum(sizes) / 1000:.0f} kB loaded")
    return seconds


def time_page(browser, site, selector, address="", tab_name=None):
    """From the opening of a new tab until the element is there."""
    tab = browser.new_page()
    started = time.monotonic()
    tab.goto(site.address)
    if address:
        tab.wait_for_url("**/#chat=*")
        tab.evaluate("address => location.hash = address", address)
    if tab_name:
        tab.get_by_role("tab", name=tab_name).click()
    tab.wait_for_function("selector => document.querySelector(selector)", arg=selector)
    seconds = time.monotonic() - started
    tab.close()
    return seconds


def time_review(browser, folder, name):
    rows = [["id", "name", "town", "day", "amount"]]
    rows += [[n, f"Customer {n}", f"Town {n % 40}", "2026-03-01", n * 1.5] for n in range(5000)]
    text = "".join(",".join(map(str, row)) + "\n" for row in rows)
    fill(folder, {name: text if name.endswith("csv") else workbook(a=rows), "old": "x"})
    edit = call("edit_table", path=name, sql="UPDATE a SET amount = amount + 1")
    with Site(folder) as site:
        run = site.run("Add one.", edit, call("delete_files", pattern="old"), answer())["run_id"]
        return time_page(browser, site, "td.changed", f"#run={run}")


def time_files(browser, folder, folders):
    fill(folder, {f"{f'{n % folders}/' * (folders > 1)}{n}.txt": "x" for n in range(20_000)})
    with Site(folder) as site:
        return time_page(browser, site, "body:has(#panel .path):has(.suggestion)")


def time_history(browser, folder, runs):
    with Site(runs) as site:
        return time_page(browser, site, "#panel a", tab_name="Runs")


def main():
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        os.environ["ONBELAY_HOME"] = f"{scratch}/home"
        fill(runs := Path(scratch, "runs"), {"a.txt": ""})
        for n in range(2000):
            steps = [call("edit_file", path="a.txt", old="", new=f"{n}\n"), answer()]
            Agent(ScriptedModel(steps[n < 1900 :]), workspace=runs).run(f"Add line {n}.")
        trials = {
            "From the command to a usable page": (time_start,),
            "A review of 5,000 changed rows of CSV": (time_review, "a.csv"),
            "A review of 5,000 changed rows of xlsx": (time_review, "a.xlsx"),
            "20,000 files in one folder": (time_files, 1),
            "20,000 files in 200 folders": (time_files, 200),
            "A history of 2,000 runs": (time_history, runs),
        }
        for title, (trial, *given) in trials.items():
            folders = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(TRIES))
            seconds = statistics.median(trial(browser, folder, *given) for folder in folders)
            print(f"{title}: {seconds:.2f} s", flush=True)


if __name__ == "__main__":
    main()
