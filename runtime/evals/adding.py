"""Saving a run that went right as a task, so that other models can be tried on the same work."""

import glob
import json
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from onbelay.runtime.evals.expectation import expect
from onbelay.runtime.evals.facts import numbers_in
from onbelay.runtime.evals.scoring import Ending, verdict
from onbelay.runtime.evals.snapshot import Snapshot, take_snapshot
from onbelay.runtime.evals.tasks import Checks, Fact
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place, StrPath
from onbelay.runtime.journal.store import Journal
from onbelay.tools.access.secrets import redact
from onbelay.tools.disk.private_file import write_private
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import expanded
from onbelay.tools.text.display import one_line, plural, some
from onbelay.tools.text.words import plain_words

_MOST_LINES = 40


def add_task(
    run: str,
    folder: StrPath,
    *,
    contains: Sequence[str | float] = (),
    confirm: Callable[[str], bool] = lambda listing: True,
    home: StrPath | None = None,
    journal: str | None = None,
) -> Path:
    """Save a run as a task for `onbelay eval`, and return the path of its file.

    Args:
        run: Its id, the start of its id, or `last`.
        contains: What a right answer or a freely worded file has, in place of what is found.
        confirm: Gets what the task checks and leaves out, and says whether the result is right.
        journal: The URL of a journal in PostgreSQL.

    Raises:
        SetupError: The run cannot be replayed fairly or checked, it is in the folder already, or
            `confirm` said no. Nothing is written.
    """
    place, suite = Place.of(home, journal), expanded(folder)
    with Journal(place.home, place.url) as opened:
        state = RunState.of(events := opened.events(run))
        settings = _replayable_settings(state)
        name = "-".join([*plain_words(settings.goal[:40])[:5], state.start.run_id])
        if (suite / name).exists() or (suite / f"{name}.toml").exists():
            raise SetupError(
                f"{suite} has {name} already. To add it anew, delete its file and folder."
            )
    shot = take_snapshot(events, settings, place, suite)
    task = _describe_task(state, settings)
    told = "\n".join([settings.goal, settings.instructions, *(a for a, _ in task["history"])])
    given = "\n".join(
        [task["attachment"], *(note.text for note in state.notes), *(b for _, b in task["history"])]
    )
    if redact(told) != told:
        raise SetupError("The run's goal or instructions hold a secret. Run it again without.")
    ending, stated = Ending.of(state), [contains] if isinstance(contains, str) else contains
    wanted = expect(shot, told, given, ending.text, bool(settings.output), [*map(_as_fact, stated)])
    _try_check(Checks.model_validate(wanted.check), ending, shot, told)
    if not confirm(_list_task(state, wanted.lines, shot)):
        raise SetupError("Nothing was added.")
    task |= {"check": wanted.check, "folders": shot.empty_folders, "modified": shot.modified}
    return _write_task(suite, name, task, shot)


def _replayable_settings(run: RunState) -> Settings:
    status, settings = run.end.status if run.end else "unfinished", run.settings
    if settings is None:
        raise SetupError(
            "An older onbelay made this run, without its settings. Run its goal again."
        )
    called = {attempt.call.tool_name for attempt in run.attempts()}
    own = sorted(called.intersection(settings.own_tools))
    causes = {
        f"its status is {status}, and not done": status != "done",
        "it was a dry run": run.is_dry,
        "it was undone": run.taken_back,
        "it was a call of one tool, with no goal": run.start.is_direct,
        f"it called tools that are not built in ({some(own)})": own,
        "it had a policy, which only its own program can supply": settings.has_policy,
        "it kept notes or searched the memory": run.remembered or called & {"remember", "recall"},
        "it went on from your answer or correction, which the goal lacks": run.sent_back
        or any(step.reply for step in run.steps),
    }
    for cause in (cause for cause, applies in causes.items() if applies):
        raise SetupError(
            f"Run {run.start.run_id} cannot become a task: {cause}. Choose another from `onbelay "
            "runs`, or write the task yourself, as in docs/evaluation.md."
        )
    return settings


def _describe_task(run: RunState, settings: Settings) -> dict[str, Any]:
    known = run.start.grounds.known if run.start.grounds else ()
    passages = [note for note in run.notes if note.place]
    return {
        "goal": settings.goal,
        "instructions": settings.instructions,
        "attachment": "\n".join(note.text for note in known if note.kind == "input"),
        "history": [(note.source, note.answered) for note in known if note.kind == "turn"],
        "notes": [note.text for note in run.notes if not note.place],
        "indexed": {f"passage-{n}.txt": note.text for n, note in enumerate(passages, 1)},
        "readings": list(dict.fromkeys([*run.readings, *settings.readings])),
        "output": settings.output,
        "job": settings.job,
        "today": run.start.grounds.day if run.start.grounds else settings.today,
        "max_steps": max(settings.limits.get("max_steps", 0), run.decisions),
        # Another way to the same change may have to ask where this one did not.
        "approve": run.has_changed_files or any(a.trail.approved for a in run.attempts()),
    }


def _as_fact(given: str | float) -> Fact:
    """A number on a command line is compared by value."""
    if isinstance(given, str) and re.fullmatch(
        r"-?(?:0|[1-9]\d{0,8}(?:,\d{3}){0,2})(?:\.\d+)?", given
    ):
        return next((int(n) if n.is_integer() else n for n in numbers_in(given)), given)
    return given


def _try_check(check: Checks, ending: Ending, shot: Snapshot, told: str) -> None:
    """The run must pass it, and a model that only repeats the goal must not."""
    if failure := verdict(check, ending, shot.before, shot.after):
        raise SetupError(f"The run itself fails this check. {failure[1]}")
    idle = replace(ending, text=json.dumps(told, ensure_ascii=False))
    if not verdict(check, idle, shot.before, shot.before):
        raise SetupError(
            "The check could not fail: it passes if a model repeats the goal and changes nothing. "
            "Give --contains TEXT that only a right result has. Formatting is not compared."
        )


def _list_task(run: RunState, checks: list[str], shot: Snapshot) -> str:
    lines = [f"Goal: {one_line(run.start.goal)}", f"Result: {one_line(Ending.of(run).text, 400)}"]
    if checks[_MOST_LINES:]:
        checks = [
            *checks[: _MOST_LINES - 3],
            f"… and {len(checks) - _MOST_LINES + 1} more.",
            *checks[-2:],
        ]
    lines += ["The task checks that:", *(f"  {line}" for line in checks)]
    lines.append(f"It gets a copy of {plural(len(shot.before), 'file')}, as before the run.")
    lines += [f"Secrets are masked in: {some(sorted(shot.masked), 10)}."] * bool(shot.masked)
    for why in sorted(set(shot.left_out.values())):
        names = sorted(name for name, cause in shot.left_out.items() if cause == why)
        lines.append(f"Left out ({why}): {some(names, 10)}.")
    return "\n".join(lines)


def _write_task(suite: Path, name: str, task: dict[str, Any], shot: Snapshot) -> Path:
    """The task's own folder is its owner's alone. The task file comes last, and whole."""
    files = {f"{name}/before/{path}": data for path, data in shot.before.items()}
    checks = task["check"].get("files", {})
    for path, data in shot.after.items():
        if "same_as" in (wanted := checks.get(glob.escape(path), {})):
            wanted["same_as"], files[f"{name}/after/{path}"] = f"{name}/after/{path}", data
    if task["output"]:  # a schema may hold a null, which TOML cannot write
        files[f"{name}/output.json"] = json.dumps(task["output"], indent=2).encode()
        task["output"] = f"{name}/output.json"
    text = tomli_w.dumps({k: v for k, v in task.items() if v} | {"fixtures": f"{name}/before"})
    suite.mkdir(0o700, parents=True, exist_ok=True)
    (suite / name).mkdir(0o700)
    try:
        (suite / name / "before").mkdir()
        for path, data in files.items():
            (suite / path).parent.mkdir(parents=True, exist_ok=True)
            (suite / path).touch(0o600, exist_ok=False)
            (suite / path).write_bytes(data)
        write_private(suite / name / "task", text)
        return (suite / name / "task").rename(suite / f"{name}.toml")
    except BaseException:
        shutil.rmtree(suite / name, ignore_errors=True)
        raise
