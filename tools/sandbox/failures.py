"""The output of a failed program or of tests, reduced to the lines that matter."""

import re

from onbelay.tools.calling.budget import Budget
from onbelay.tools.text.display import cut_to

_TRACEBACK = "Traceback (most recent call last)"
_LONGEST_LINE = 400
_NOISE = re.compile(
    r"""(?mx)
    ^(?:/|\.\./|<)\S.*:\ in\ .*\n(?:\ .*\n)*  # a library's frame, as pytest shows it
    |^\ \ File\ "(?:/|<frozen).*\n(?:\ {4}.*\n)*  # and as Python does
    |^[ \t^~.FEs]*(?:\[\ *\d+%\])?$  # progress and underlines
    |[=_!-]{4,}|\ in\ [\d.]+s\b"""
)


def shorten_output(output: str, budget: Budget) -> str:
    """Without rulers, times and the frames of libraries. The first failure and the end stay."""
    plain = _NOISE.sub("", output.replace("/workspace/", ""))
    lines = [cut_to(line, _LONGEST_LINE) for line in plain.split("\n") if line.strip()]
    if budget.fits(text := "\n".join(lines)):
        return text
    start = budget.scaled(0.6).head(text[max(text.find(_TRACEBACK), 0) :])
    end = budget.scaled(0.35).head("\n".join(reversed(lines))).splitlines()
    return "\n".join([start.rstrip(), "…", *(line for line in end[::-1] if line not in start)])
