"""Making a saved edit find its place again when the figures there have changed."""

import re
from collections.abc import Iterator

from onbelay.runtime.skills.literals import mentions, replace_whole
from onbelay.tools.calling.calls import Call
from onbelay.tools.skills.expectations import ANY, FIGURE
from onbelay.tools.skills.recipe import Step


def loosen_edit(call: Call, name: str, goal: str, text: str) -> Iterator[Step]:
    """The step, after one that looks up the figures in its `old`, if the goal gives none of those.

    `text` is the file's. An edit that works out a new figure from an old one is left as it is.
    """
    old, new = (str(call.input.get(field, "")) for field in ("old", "new"))
    figures = [one for one in re.findall(FIGURE, old) if not mentions(goal, one)]
    are_given = all(one in figures or mentions(goal, one) for one in re.findall(FIGURE, new))
    pattern = re.sub(FIGURE, lambda found: ANY if found[0] in figures else found[0], old)
    is_plain = (
        len(set(figures)) == len(figures) and re.search(r"[^\W\d]{2}", old) and ANY not in old
    )
    is_unique = len(re.findall(FIGURE.join(map(re.escape, pattern.split(ANY))), f"{text}\n")) == 1
    if not (call.tool_name == "edit_file" and figures and are_given and is_plain and is_unique):
        yield Step(tool=call.tool_name, input=call.input)
        return
    for number, figure in enumerate(figures, 1):
        old, new = (
            replace_whole(one, figure, f"{{{{{name}.figure{number}}}}}") for one in (old, new)
        )
    yield Step(
        tool="expect_figures", name=name, input={"path": call.input["path"], "text": pattern}
    )
    yield Step(tool=call.tool_name, input=call.input | {"old": old, "new": new})
