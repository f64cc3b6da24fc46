"""What the user types in a chat: several lines, pasted text, and names that Tab completes."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import KINDS
from onbelay.tools.files.paths import Paths

KEYS = "Alt-Enter, Ctrl-J or a \\ before Enter starts a new line. Tab completes a file's name."
KEYS += "\nWith @ before a name, the turn uses that file or folder and no others."
_LONGEST_PATH = 300


def read_messages(history: Path, commands: Iterable[str], paths: Paths) -> Iterator[str]:
    """Until Ctrl-D. Text that is pasted keeps its lines, and is sent only by Enter."""
    history.touch(0o600)
    session: PromptSession[str] = PromptSession(
        "> ",
        history=FileHistory(history),
        completer=NameCompleter(list(commands), paths),
        complete_while_typing=False,
        reserve_space_for_menu=0,
        multiline=True,
        prompt_continuation="  ",
        key_bindings=_bind_keys(),
    )
    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                yield session.prompt()


def _bind_keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        elif event.key_processor.input_queue and event.key_processor.input_queue[0].data:
            buffer.insert_text("\n")  # more came with it: a terminal that does not mark pastes
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    @keys.add("c-j")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.insert_text("\n")

    return keys


class NameCompleter(Completer):
    """Commands, and the names that the agent may see. A name may have spaces."""

    def __init__(self, commands: list[str], paths: Paths) -> None:
        self._commands, self._paths = commands, paths

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterator[Completion]:
        line = document.current_line_before_cursor[-_LONGEST_PATH:]
        if document.text.startswith("/"):
            yield from (Completion(c, -len(line)) for c in self._commands if c.startswith(line))
            return
        starts = [0, *(place + 1 for place, sign in enumerate(line) if sign in " \"'`(@")]
        for typed in (line[start:] for start in starts):
            if found := list(self._names(typed)):
                yield from (Completion(name, -len(typed)) for name in found)
                return

    def _names(self, typed: str) -> Iterator[str]:
        parent, slash, start = typed.rpartition("/")
        with suppress(ToolError):
            folder = self._paths.resolve(parent or ".")
            for name, entry in self._paths.entries(folder, entering=KINDS if start else ()):
                if (name.rpartition("/")[0] or ".") != folder:
                    return
                if entry.name.casefold().startswith(start.casefold()) and name.isprintable():
                    yield f"{parent}{slash}{entry.name}{'/' if entry.is_dir() else ''}"
