"""Files that no condition picks out: the model sees them all, and writes a command for each."""

import json
import re
from collections.abc import Sequence

from onbelay.runtime.context import Context
from onbelay.runtime.prompt import examples
from onbelay.tools.text.display import one_line, writable

_MOST_LISTED = 40
_PATH = r'PATH: /"[^"\\$`*?\n]{1,200}"/'
_PREVIEW = 80  # characters


def most_listed(context: Context) -> int:
    return context.client.profile.scale(_MOST_LISTED)


def commanded(context: Context, names: Sequence[str], command: str) -> list[tuple[str, str]]:
    """Each file that is to be moved or copied, with where it goes."""
    sources = " | ".join(json.dumps(f'"{writable(name)}"', ensure_ascii=False) for name in names)
    most_lines = len(names) if command == "mv" else most_listed(context)
    grammar = (
        f'start: "{examples.MEANT}" /[^\\n]+/ "\\n```bash\\n" line{{1,{most_lines}}} "```"\n'
        f'line: "{command} " SOURCE " " PATH "\\n"\nSOURCE: {sources}\n{_PATH}'
    )
    listing = "\n".join(_described(context, name) for name in names)
    question = examples.WHICH_FILES.format(files=listing, goal=one_line(context.task.goal, 600))
    most = context.client.profile.short_reply
    said = context.client.ask(examples.COMMANDS, question, grammar=grammar, max_tokens=most)
    pairs = re.findall(rf'(?m)^{command} "(.*)" "([^"]*)"$', said or "")
    return [(old, new) for old, new in dict.fromkeys(pairs) if old in names and old != new]


def _described(context: Context, name: str) -> str:
    file = next((file for file in context.ranking.files if file.name == name), None)
    is_prose = file and file.suffix in (".txt", ".md", ".pdf", ".docx", ".eml")
    text = file.text if file and file.score and is_prose else None
    return f"{name}: {one_line(text, _PREVIEW)}" if text else name
