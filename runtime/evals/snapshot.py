"""A workspace as it was before a run and after it, rebuilt from the disk and the journal."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from onbelay.models.catalogue.store import models_folder
from onbelay.runtime.evals.content import text_of
from onbelay.runtime.evals.tasks import LARGEST_FIXTURES
from onbelay.runtime.intent.scope import restrict
from onbelay.runtime.journal.errors import RunTaken
from onbelay.runtime.journal.events import Event
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.settings import Settings
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.storage.place import Place, state_folder
from onbelay.runtime.journal.store import Journal
from onbelay.tools.access.permissions import lineage, recorded_permissions
from onbelay.tools.access.secrets import redact
from onbelay.tools.changes.change_set import Blobs, Change, Entry
from onbelay.tools.changes.seen_files import SeenVersion
from onbelay.tools.documents.reading import is_converted
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.files.ignored import IGNORE_FILE
from onbelay.tools.files.paths import Paths
from onbelay.tools.sandbox.exposure import find_reachable
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.display import is_writable, some
from onbelay.tools.workspace import in_cloud

Runs = Sequence[tuple[RunState, Blobs]]
_LOST = "changed since the run"
_CODE_TOOLS = ("run_python", "run_command", "run_tests")


@dataclass
class Snapshot:
    before: dict[str, bytes] = field(default_factory=dict)
    after: dict[str, bytes] = field(default_factory=dict)
    modified: dict[str, datetime] = field(default_factory=dict)
    empty_folders: list[str] = field(default_factory=list)
    used: set[str] = field(default_factory=set)
    masked: set[str] = field(default_factory=set)
    """The files whose secrets are replaced, as they were for the model."""
    left_out: dict[str, str] = field(default_factory=dict)
    """Each path, and why."""


def take_snapshot(
    events: Sequence[Event], settings: Settings, place: Place, *own: Path
) -> Snapshot:
    """Of the run with these events, without our `own` folders. Raises as `_rebuild` does."""
    run, calls = RunState.of(events), (e for e in reversed(events) if e.type == "call_finished")
    seen = {name: how for event in calls for name, how in event.seen.items()}
    paths = _open_workspace(run, settings, list(own), place)
    with Journal(place.home, place.url) as journal, ExitStack() as stack:
        return _rebuild(_with_later_runs(run, journal, place, stack), seen, paths)


def _open_workspace(run: RunState, settings: Settings, own: list[Path], place: Place) -> Paths:
    """As the run saw it, but a protected file stays out even if the run had it opened."""
    root, permissions = Path(run.start.workspace), recorded_permissions(settings.permissions)
    if not root.is_dir():
        raise SetupError(f"The workspace {root} is gone. Put it back there first.")
    if any(folder.resolve() == root for folder in own):
        raise SetupError("That folder is the run's workspace. Give the tasks one of their own.")
    closed = [pattern for pattern in permissions.protected if not pattern.startswith("!")]
    memory = [Path(run.start.memory)] if run.start.memory else []
    private = [place.home, state_folder(), models_folder(), *memory]
    paths = Paths(root, replace(permissions, protected=closed), private, own)
    paths.take_goal(f"{settings.goal}\n{IGNORE_FILE}")
    restrict(paths, settings.files, run.changed())
    return paths


def _with_later_runs(run: RunState, journal: Journal, place: Place, stack: ExitStack) -> Runs:
    runs = [run] + [
        RunState.of(journal.events(one.run_id))
        for one in reversed(journal.runs(workspace=run.start.workspace))
        if one.started > run.start.at
    ]
    for one in (one for one in runs if place.url and one.end and one.applications):
        with suppress(RunTaken):  # its copies then count as lost
            stack.enter_context(Lease(place, one.start.run_id)).files.download()
    return [(one, Blobs(place.folder(one.start.run_id) / "blobs")) for one in runs]


def _rebuild(runs: Runs, seen: Mapping[str, SeenVersion], paths: Paths) -> Snapshot:
    """Around the first of these runs. The others came later, and their changes are reversed.

    Raises:
        SetupError: It is too large, or a file that the run used cannot be had.
    """
    run, shot = runs[0][0], Snapshot()
    own = {change.path: change.after for change in _changes(run) if not change.is_of_folder}
    changes = [change for one, _ in runs for change in _changes(one)]
    present = _list_entries(paths, [*seen, *(change.path for change in changes)], shot.left_out)
    first = {c.path: c.before for c in reversed(changes) if c.path not in shot.left_out}
    if run.settings and (given := run.settings.files) is not None and "." not in given:
        first = {
            n: e for n, e in first.items() if n in own or n in present or {*given} & {*lineage(n)}
        }
    entries = {name: entry for name, entry in sorted((present | first).items()) if entry}
    folders = {name for name, entry in entries.items() if entry.kind == "folder"}
    listed = (run.start.grounds and run.start.grounds.files) or ()
    shot.used = {*seen, *_reached_by_code(run, listed or [*entries])} - run.changed() - folders
    for name in {*listed, *shot.used} - {*entries, *shot.left_out}:
        shot.left_out[name] = _LOST
    for name in entries.keys() - own.keys() - folders:
        if not _is_as_it_was(entries[name], seen.get(name), run.start.at):
            shot.left_out[name] = _LOST
    shot.used |= own.keys()
    files = {
        name: e for name, e in entries.items() if name not in folders and name not in shot.left_out
    }
    if sum(entry.size or 0 for entry in files.values()) > LARGEST_FIXTURES:
        raise SetupError(
            "The workspace is over 100 MB, the limit for a saved run. Run the goal again in a "
            "smaller folder, or mark its files with @."
        )
    copies = _Copies(runs, present, paths.root)
    shot.before = _read_files(files, copies, shot)
    shot.after = {name: data for name, data in shot.before.items() if name not in own}
    shot.after |= _read_files({name: entry for name, entry in own.items() if entry}, copies, shot)
    if lacking := sorted(shot.used & shot.left_out.keys()):
        causes = some([f"{name} ({shot.left_out[name]})" for name in lacking])
        raise SetupError(
            f"These files can no longer be had as the run found them: {causes}. Run the goal "
            "again on ordinary files, and save that run before they change."
        )
    for name in shot.before:
        shot.modified[name] = datetime.fromtimestamp((files[name].mtime_ns or 0) / 1e9, UTC)
    filled = {folder for name in entries for folder in lineage(name)[:-1]}
    shot.empty_folders = sorted(folders - filled)
    return shot


def _changes(run: RunState) -> list[Change]:
    return [change for made in run.applications for change in made.changes.changes]


def _list_entries(paths: Paths, more: Iterable[str], left_out: dict[str, str]) -> dict[str, Entry]:
    """What a run can see now, and those of `more` that it may use, such as hidden files."""
    names = [name for name, _ in paths.entries(skipped=left_out.__setitem__)]
    entries = {}
    for name in dict.fromkeys([*names, *more]):
        try:
            path = paths.root / paths.resolve(name, follow=False)
            left_out.pop(name, None)
            if ":" in name or "\\" in name or not is_writable(name):
                left_out[name] = "a name that not every system allows"
            elif path.exists() and in_cloud(path.lstat()):
                left_out[name] = "in the cloud"
            elif entry := Entry.at(path, read=False):
                entries[name] = entry
        except (ToolError, OSError) as error:
            left_out[name] = "protected" if isinstance(error, ToolError) else "unreadable"
    return entries


def _reached_by_code(run: RunState, names: Sequence[str]) -> list[str]:
    """The journal does not say which files code has read."""
    calls = (attempt.call for attempt in run.attempts() if attempt.call.tool_name in _CODE_TOOLS)
    code = ["pytest" if c.tool_name == "run_tests" else str(c.input) for c in calls]
    return find_reachable(names, "\n".join(code))


def _is_as_it_was(entry: Entry, seen: SeenVersion | None, started: float) -> bool:
    if seen and seen.digest and not entry.is_unread:
        return seen.digest == entry.content
    if seen and seen.stamp:
        return tuple(seen.stamp[1:3]) == (entry.size, entry.mtime_ns)
    return (entry.mtime_ns or 0) / 1e9 <= started


class _Copies:
    """Finds a content among the copies for undo, or in the workspace: a move keeps no copy."""

    def __init__(self, runs: Runs, present: Mapping[str, Entry], root: Path) -> None:
        self._by_size = defaultdict[int | None, list[tuple[Entry, Path]]](list)
        for name, now in present.items():
            self._by_size[now.size].append((now, root / name))
        for run, blobs in runs:
            for entry in (end for change in _changes(run) for end in (change.before, change.after)):
                if entry and entry.kind == "file" and blobs.holds(entry):
                    self._by_size[entry.size].append((entry, blobs.path(entry.content)))

    def read(self, entry: Entry) -> bytes | None:
        alike = [pair for pair in self._by_size[entry.size] if pair[0].has_content_of(entry)]
        # Large files are known only by size and date, which those of one archive may share.
        alike.sort(key=lambda pair: pair[0].inode != entry.inode)
        return alike[0][1].read_bytes() if alike else None


def _read_files(entries: Mapping[str, Entry], copies: _Copies, shot: Snapshot) -> dict[str, bytes]:
    files = {}
    for name, entry in entries.items():
        if entry.kind != "file":
            shot.left_out[name] = "a link or a device"
        elif (data := copies.read(entry)) is None:
            shot.left_out[name] = _LOST
        elif (clean := _without_secrets(name, data)) is None:
            shot.left_out[name] = "secrets that cannot be masked"
        else:
            files[name] = clean
            shot.masked |= {name} if clean != data else set()
    return files


def _without_secrets(name: str, data: bytes) -> bytes | None:
    text = text_of(name, data) or ""
    if redact(text, name) == text:
        return data
    with suppress(ToolError):
        if not is_converted(name):
            text, encoding = decode(name, data)
            return redact(text, name).encode(encoding, "replace")
    return None
