"""What one changed cell costs in a large workbook, against reading that workbook for a query.

    python benchmarks/workbook_edit.py [ROWS]

Each call has a process and an empty state folder of its own, so nothing is cached.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from random import Random

CALLS = {
    "query_database": {"sql": "SELECT units FROM sales WHERE id = 500"},
    "edit_table": {"path": "sales.xlsx", "sql": "UPDATE sales SET units = 999 WHERE id = 500"},
}
REPEATS = 3


def write_workbook(path: Path, rows: int, has_formulas: bool) -> None:
    import xlsxwriter

    chance = Random(0)
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "day", "customer", "region", "units", "price", "amount"])
        for row in range(1, rows + 1):
            day = date(2026, 1, 1) + timedelta(chance.randrange(365))
            names = [f"Customer {chance.randrange(5000)}", chance.choice(["North", "South"])]
            units, price = chance.randint(1, 50), chance.randrange(100, 9999) / 100
            sheet.write_row(row, 0, [row, day, *names, units, price, units * price])
            if has_formulas:
                sheet.write_formula(row, 6, f"=E{row + 1}*F{row + 1}", None, units * price)


def measure_call(folder: str, tool: str) -> None:
    from onbelay import Agent, ScriptedModel

    agent = Agent(ScriptedModel([]), workspace=folder, approver=lambda approval: True)
    start = time.process_time()
    result = agent.call(tool, CALLS[tool]).result()
    assert result.status == "done", result
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(json.dumps([time.process_time() - start, megabytes]))


def measure(workbook: Path, tool: str) -> list[float]:
    """The median seconds of processor time, and of peak megabytes."""
    runs = []
    for _ in range(REPEATS):
        with tempfile.TemporaryDirectory() as top:
            (folder := Path(top, "work")).mkdir()
            shutil.copy(workbook, folder)
            command = [sys.executable, __file__, "--call", str(folder), tool]
            environment = os.environ | {"ONBELAY_HOME": str(Path(top, "state"))}
            runs.append(json.loads(subprocess.check_output(command, env=environment)))
    return [statistics.median(figures) for figures in zip(*runs, strict=True)]


def main(rows: int) -> None:
    print("| Workbook | Query | Edit | Time | Memory |\n|---|---|---|---|---|")
    for kind, has_formulas in (("values", False), ("a formula in each row", True)):
        with tempfile.TemporaryDirectory() as top:
            workbook = Path(top, "sales.xlsx")
            # In a process of its own, as a child's peak of memory starts from its parent's.
            command = [sys.executable, __file__, "--write", str(workbook), str(rows)]
            subprocess.run(command + ["formulas"] * has_formulas, check=True)
            query, edit = (measure(workbook, tool) for tool in CALLS)
        costs = " | ".join(f"{seconds:.1f} s, {size:.0f} MB" for seconds, size in (query, edit))
        ratios = f"{edit[0] / query[0]:.1f}x | {edit[1] / query[1]:.1f}x"
        print(f"| {rows:,} rows, {kind} | {costs} | {ratios} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--call", folder, tool]:
            measure_call(folder, tool)
        case ["--write", path, rows, *formulas]:
            write_workbook(Path(path), int(rows), bool(formulas))
        case given:
            main(int(given[0]) if given else 100_000)
