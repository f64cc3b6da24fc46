"""Edits, new files, and sorting files."""

import json
from collections.abc import Iterator
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, task
from onbelay.runtime.evals.suite.documents import project
from onbelay.runtime.evals.tasks import Task


def tasks(chance: Random) -> Iterator[Task]:
    yield from _edits(chance)
    yield from _sorting(chance)


def _edited(files: dict[str, str], old: str, new: str, *names: str) -> dict[str, dict[str, str]]:
    return {name: {"equals": files[name].replace(old, new)} for name in names}


def _moved(files: dict[str, str], targets: dict[str, str]) -> dict[str, dict[str, object]]:
    gone: dict[str, dict[str, object]] = {old: {"exists": False} for old in targets}
    return gone | {new: {"equals": files[old]} for old, new in targets.items()}


def _edits(chance: Random) -> Iterator[Task]:
    seconds = chance.randrange(45, 300, 5)
    files = {"settings.ini": "[http]\ntimeout = 30\nretries = 3\n\n[cache]\nsize = 300\n"}
    wanted = _edited(files, "timeout = 30", f"timeout = {seconds}", "settings.ini")
    yield task(
        "set-timeout",
        "multi_step",
        f"Set the timeout in settings.ini to {seconds}.",
        files,
        changes=wanted,
    )
    files = project(chance)
    wanted = _edited(files, "debug: true", "debug: false", "config/dev.yaml")
    yield task("debug-off", "multi_step", "Turn off debug in the dev config", files, changes=wanted)
    version = f"{chance.randint(2, 6)}.{chance.randint(1, 9)}.0"
    package = {
        "package.json": json.dumps({"name": "pages", "version": "1.8.3", "private": True}, indent=2)
    }
    wanted = _edited(package, "1.8.3", version, "package.json")
    yield task(
        "set-version",
        "multi_step",
        f"Can you update the version in package.json to {version}?",
        package,
        changes=wanted,
    )
    wanted = _edited(files, "slugify", "to_slug", "src/client.py", "src/tools.py")
    yield task(
        "rename-function",
        "long",
        "Rename the function slugify to to_slug everywhere in the code.",
        files,
        changes=wanted,
    )
    item = chance.choice(("lentils", "batteries", "coffee"))
    files = {"shopping.txt": "milk\neggs\nbread\n", "todo.txt": "call the plumber\n"}
    wanted = {"shopping.txt": {"equals": f"milk\neggs\nbread\n{item}"}}
    yield task(
        "add-to-list", "multi_step", f"add {item} to my shopping list", files, changes=wanted
    )
    port = chance.randint(9001, 9900)
    files = {"server.conf": "# 服务配置\nhost = 0.0.0.0\nport = 8080\nworkers = 4\n"}
    wanted = _edited(files, "8080", str(port), "server.conf")
    yield task(
        "set-port-zh", "multi_step", f"把 server.conf 里的端口改成 {port}", files, changes=wanted
    )


def _sorting(chance: Random) -> Iterator[Task]:
    stems = chance.sample([name.lower() for name in (*FIRMS, *PEOPLE)], 9)
    files = {
        f"{stem}.{('pdf', 'jpg', 'txt')[n % 3]}": f"file {n}\n" for n, stem in enumerate(stems)
    }
    photos = {name: f"photos/{name}" for name in files if name.endswith("jpg")}
    yield task(
        "move-photos",
        "multi_step",
        "Move all the jpg files into a photos folder.",
        files,
        changes=_moved(files, photos),
    )
    both = photos | {name: f"documents/{name}" for name in files if name.endswith("pdf")}
    goal = "Tidy up: PDFs go in documents/, pictures go in photos/. Leave the rest alone."
    yield task("sort-two-kinds", "long", goal, files, changes=_moved(files, both))
    old = f"{stems[2]}.txt"
    yield task(
        "rename-file",
        "multi_step",
        f"Please rename {old} to minutes.txt",
        files,
        changes=_moved(files, {old: "minutes.txt"}),
    )
    files = {"draft.txt": "keep\n", "build/a.tmp": "1", "build/main.c": "int x;\n", "b.tmp": "2"}
    gone = {name: {"exists": False} for name in files if name.endswith("tmp")}
    yield task(
        "delete-temporary",
        "multi_step",
        "Get rid of all the .tmp files, including in subfolders.",
        files,
        changes=gone,
        approve=True,
    )
    names = chance.sample(PEOPLE, 7)
    files = {"guests.txt": "\n".join(names + names[:3]) + "\n"}
    goal = "Sort guests.txt alphabetically, drop the duplicates and save the result as final.txt."
    yield task(
        "sort-lines",
        "multi_step",
        goal,
        files,
        changes={"final.txt": {"equals": "\n".join(sorted(names))}},
    )
    files = {
        f"statement-{year}-{month:02}.txt": f"{year} {month}\n"
        for year in (2025, 2026)
        for month in (1, 2, 3)
    }
    archive = {name: f"archive/{name}" for name in files if "2025" in name}
    yield task(
        "archive-a-year",
        "multi_step",
        "Put the 2025 statements in a folder called archive.",
        files,
        changes=_moved(files, archive),
    )
