"""A conversation on the terminal."""

import sys
from collections.abc import Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import FileHistory

from onbelay.models.errors import ModelError
from onbelay.runtime.agent import Agent
from onbelay.runtime.cli import chat_history
from onbelay.runtime.cli.terminal import confirm, emit, say, someone_is_there
from onbelay.runtime.cli.watch import Watcher, advise, explain
from onbelay.runtime.journal.errors import JournalError, UndoError
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.prompt.conversation import Turn
from onbelay.runtime.run import state_of
from onbelay.runtime.traces.output import as_lines
from onbelay.runtime.undo import undo
from onbelay.tools.errors import SetupError
from onbelay.tools.text import plural

COMMANDS = {
    "/undo": "Take back the last turn that changed files",
    "/trace": "Show every step of the last turn",
    "/new": "Start a new conversation",
    "/help": "Show this",
    "/exit": "Leave, as Ctrl-D does. Ctrl-C stops only the turn",
}


class Conversation:
    def __init__(self, agent: Agent, watcher: Watcher, yes: bool) -> None:
        self._agent, self._watcher, self._yes = agent, watcher, yes
        self._turns: list[Turn] = []
        self._changing: list[str] = []
        self._last: RunState | None = None
        self._run_id = ""

    def hold(self) -> None:
        say("Say what you want done. /help lists the commands.")
        for line in filter(None, map(str.strip, self._lines())):
            if line in ("/exit", "/quit"):
                return
            try:
                is_command = line[0] == "/" and line[1:].isalpha()
                self._obey(line) if is_command else self._take_turn(line)
            except KeyboardInterrupt:
                say("Stopped.")
            except (SetupError, ModelError, JournalError, UndoError) as error:
                say(f"Error: {error}")

    def _lines(self) -> Iterator[str]:
        if not (someone_is_there() and sys.stdout.isatty()):
            yield from sys.stdin or ()
            return
        (file := self._agent.home / chat_history.FILE).touch(0o600)
        prompt: PromptSession[str] = PromptSession(
            "> ",
            history=FileHistory(file),
            completer=WordCompleter(list(COMMANDS), sentence=True),
            complete_while_typing=False,
            reserve_space_for_menu=0,
        )
        with suppress(EOFError):
            while True:
                with suppress(KeyboardInterrupt):
                    yield prompt.prompt()

    def _take_turn(self, line: str) -> None:
        agent, watcher, asking = self._agent, self._watcher, self._last
        watcher.latest.clear()
        if asking and asking.question:
            run = agent.stream_resumed(self._run_id, answer=line, on_progress=watcher.on_progress)
        else:
            run = agent.stream(line, history=self._turns, on_progress=watcher.on_progress)
        self._last = None
        result = watcher.follow(run)
        state = self._last = state_of(run)
        self._run_id = result.run_id
        agent.add_readings(state.readings)
        if state.changed() and result.run_id not in self._changing:
            self._changing.append(result.run_id)
        if said := state.question or result.answer:
            emit(said)
        explain(state)
        if result.status == "cancelled":
            say("Stopped.")
        elif result.reason and not state.question:
            say(f"{result.status}: {result.reason}")
            advise(state)
        if state.changed():
            say("/undo takes the changes back.")
        if result.status != "cancelled":
            self._turns.append((line, said or result.reason or ""))

    def _obey(self, command: str) -> None:
        match command:
            case "/undo":
                self._undo()
            case "/new":
                self._turns, self._last = [], None
                say("The earlier turns are set aside.")
            case "/trace" if self._last:
                with Journal() as journal:
                    emit("\n".join(as_lines(journal.events(self._run_id), False)))
            case "/trace":
                say("There is no turn to show.")
            case _:
                if command != "/help":
                    say(f"There is no command {command}.")
                say("\n".join(f"{name:7}{meaning}" for name, meaning in COMMANDS.items()))

    def _undo(self) -> None:
        def ask(listing: str) -> bool:
            say(listing)
            return self._yes or not someone_is_there() or confirm("Undo this?")

        if not self._changing:
            say("No turn has changes to take back.")
            return
        done = undo(self._changing[-1], confirm=ask)
        self._changing.pop()
        self._last = None
        self._turns.append(("Undo the last change.", "It is undone."))
        emit(f"Restored {plural(len(done.restored), 'path')}.")
