"""Files that a run picked one by one get a pattern, or else a test for further ones."""

import posixpath
from pathlib import PurePosixPath

from onbelay.runtime.skills.guards import Guards, Start
from onbelay.tools.calling.calls import Call
from onbelay.tools.skills.recipe import Step
from onbelay.tools.text.words import stems

_FILING = ("move_files", "copy_file", "delete_files")
_MOST_COMPARED = 30  # files


def loosen_filing(
    calls: list[Call], moved: dict[str, str], told: str, start: Start, guards: Guards
) -> list[Step]:
    """The steps to take in place of the calls, if there is a rule. `moved` has the new names."""
    known = set(stems(told))
    picked = []
    for given in (call.input for call in calls if call.tool_name in _FILING):
        name = str(given.get("pattern") or given.get("path"))
        words = stems(" ".join(PurePosixPath(one).stem for one in (name, given.get("to") or "")))
        if name in start.names and not known.issuperset(words):
            picked.append(name)
    if not picked:
        return []
    top = posixpath.commonpath([posixpath.dirname(name) for name in picked])
    there = start.list_folder(top)
    if len(picked) == len(calls) == len(moved) > 1 and (target := _find_target(moved, start)):
        guards.add_folder(top, [*sorted({*map(_pattern_of, there)}), f"{target}/**"], "ask")
        return [
            Step(tool="move_files", input={"pattern": one, "to": f"{target}/"}, on_failure="skip")
            for one in sorted({*map(_pattern_of, moved)})
        ]
    guards.add_folder(top, there)
    compared = there if len(there) <= _MOST_COMPARED else picked[:_MOST_COMPARED]
    for name in filter(start.read, compared):
        guards.add_file(name, "stop")  # it may have been picked, or passed over, for its text
    return []


def _find_target(moved: dict[str, str], start: Start) -> str:
    """The one folder that all files of some types in some folders went to, under their names."""
    patterns = {*map(_pattern_of, moved)}
    if {name for name in start.names if _pattern_of(name) in patterns} != moved.keys():
        return ""
    if any(posixpath.basename(old) != posixpath.basename(new) for old, new in moved.items()):
        return ""
    target, *others = {posixpath.dirname(new) for new in moved.values()}
    return "" if others else target


def _pattern_of(name: str) -> str:
    path = PurePosixPath(name)
    return str(path.parent / f"*{path.suffix.lower()}")
