"""How the time to read files grows with their size. No model is used.

python -m benchmarks.sizes [wide] [many] [rows] [pages] [huge] [log]

Each time is that of a first call in a process that has already loaded its libraries.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.tools import command, write_gigabyte
from onbelay import Agent, ScriptedModel
from tests.scripts import pdf


def timed(work: Path, name: str, **given: object) -> float:
    agent = Agent(ScriptedModel([]), workspace=work)
    started = time.perf_counter()
    result = agent.call(name, given).result()
    assert result.status == "done", result
    return time.perf_counter() - started


def table(columns: int = 6, rows: int = 100) -> str:
    """Texts, dates, amounts and counts."""
    chance = random.Random(columns + rows)
    makers = [
        lambda: chance.choice(["north", "south", "east"]),
        lambda: chance.randrange(1000),
        lambda: f"{chance.random() * 100:.2f}",
        lambda: f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
        lambda: chance.randrange(10),
        lambda: f"{chance.random() * 9:.1f}",
    ]
    lines = [[f"v{n}" for n in range(columns)]]
    lines += [[makers[n % 6]() for n in range(columns)] for _ in range(rows)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines)


def query(work: Path, files: int = 1, **shape: int) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        (folder := Path(tempfile.mkdtemp(dir=work), "t")).mkdir()
        for number in range(files):
            (folder / f"part{number}.csv").write_text(table(**shape))
        times.append(timed(folder.parent, "query_database", sql="SELECT sum(v1) FROM t"))
    return min(times)


def growth(what: str, times: dict[int, float], small: float | None = None) -> None:
    (few, short), (many, long) = times.items()
    said = f"{few} {what}: {short:.2f} s. {many}: {long:.2f} s, {long / short:.1f} times that"
    print(
        said + (f" and {long / small:.1f} times one small table ({small:.2f} s)" if small else "")
    )


def wide(work: Path) -> None:
    growth("columns", {n: query(work, columns=n) for n in (60, 600)}, query(work))
    growth("columns", {n: query(work, columns=n) for n in (200, 2000)})


def many(work: Path) -> None:
    growth("files", {n: query(work, n, rows=30) for n in (20, 200)}, query(work, rows=30))


def rows(work: Path) -> None:
    growth("rows", {n: query(work, rows=n) for n in (20_000, 200_000)})


def pages(work: Path) -> None:
    times = {}
    for count in (3, 30, 300):
        text = "\n".join(["The wheel turns all day and the stones grind the corn."] * 20)
        (work / f"{count}.pdf").write_bytes(pdf(*(f"Page {n}\n{text}" for n in range(count))))
        times[count] = timed(work, "search_files", query="corn", path=f"{count}.pdf")
    growth("pages", {n: times[n] for n in (30, 300)})
    print(f"Again: {timed(work, 'search_files', query='wheel', path='300.pdf'):.2f} s")


def huge(work: Path) -> None:
    """Whole processes. DuckDB has two threads on both sides, and imports into memory."""
    write_gigabyte(work / "big.csv")
    code = "import duckdb, sys; duckdb.execute('CREATE TABLE t AS FROM read_csv(?)', sys.argv[1:])"
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", code, work / "big.csv"], check=True, capture_output=True)
    theirs = time.perf_counter() - started
    for sql in ("SELECT region, sum(amount) FROM big GROUP BY 1", "SELECT max(day) FROM big"):
        seconds, peak = command(
            "tools", "call", "query_database", "-w", work, "-i", json.dumps({"sql": sql})
        )
        print(f"1 GB: {seconds:.1f} s in {peak} MB, {seconds / theirs:.1f} times {theirs:.1f} s")


def log(work: Path) -> None:
    lines = "".join(
        f"2026-03-{n % 28 + 1:02} 10:{n % 60:02}:00 {'INFO' if n % 50 else 'ERROR'} request {n} "
        f"served in {n % 900} ms for /shop/item/{n * 7}\n"
        for n in range(10_000)
    )
    (file := work / "app.log").write_text(
        lines * (200_000_000 // len(lines)) + "a zeppelin landed\n"
    )
    for word in ("zeppelin", "error"):
        times = []
        for _ in range(3):
            started = time.perf_counter()
            subprocess.run(["grep", "-icn", word, file], check=True, stdout=subprocess.PIPE)
            times.append(time.perf_counter() - started)
        ours = min(timed(work, "search_files", query=word) for _ in range(3))
        print(f"{word}: {ours:.2f} s, {ours / min(times):.1f} times grep -i ({min(times):.2f} s)")


if __name__ == "__main__":
    for measure in (wide, many, rows, pages, huge, log):
        if measure.__name__ in sys.argv or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as top:
                os.environ["ONBELAY_HOME"] = f"{top}/home"
                Path(top, "work").mkdir()
                measure(Path(top, "work"))
