"""A conversation on the terminal."""

import sys
from collections.abc import Iterator

from onbelay.models.errors import ModelError
from onbelay.runtime.agent import Agent
from onbelay.runtime.cli import line_editor
from onbelay.runtime.cli.answers import emit_answer
from onbelay.runtime.cli.terminal import confirm, emit, is_interactive, real_stdout, say
from onbelay.runtime.cli.watch import Watcher, show_evidence, show_next_step
from onbelay.runtime.journal.errors import JournalError, UndoError
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.journal.store import Journal
from onbelay.runtime.recall.chats import HISTORY_FILE, Chats, turns_of
from onbelay.runtime.run import state_of
from onbelay.runtime.traces.answers import without_verdict
from onbelay.runtime.traces.changes import RunChanges
from onbelay.runtime.traces.output import trace_as_lines
from onbelay.runtime.traces.undo import undo
from onbelay.tools.errors import SetupError
from onbelay.tools.files.paths import Paths
from onbelay.tools.text.display import one_line, plural

COMMANDS = {
    "/undo": "Take back the last turn that changed files",
    "/diff": "Show the whole of the last change",
    "/save": "/save NAME keeps the last turn as a skill",
    "/trace": "Show every step of the last turn",
    "/new": "Start a new conversation",
    "/help": "Show this",
    "/exit": "Leave, as Ctrl-D does. Ctrl-C stops only the turn",
}


class Conversation:
    def __init__(self, agent: Agent, watcher: Watcher) -> None:
        self._agent, self._watcher = agent, watcher
        self._chats = Chats(agent.home, self._paths.root)
        self._name = self._chats.new_name()
        self._runs: dict[str, RunState] = {}
        self._changing: list[str] = []
        self._last: RunState | None = None

    def hold(self, goes_on: bool) -> None:
        if goes_on:
            self._recall()
        say("Say what you want done. /help lists the commands.")
        for line in filter(None, map(str.strip, self._lines())):
            if line in ("/exit", "/quit"):
                return
            try:
                is_command = line[0] == "/" and (line[1:].isalpha() or line.startswith("/save "))
                self._run_command(line) if is_command else self._take_turn(line)
            except KeyboardInterrupt:
                say("Stopped.")
            except (SetupError, ModelError, JournalError, UndoError) as error:
                say(f"Error: {error}")

    def _lines(self) -> Iterator[str]:
        if not (is_interactive() and real_stdout().isatty()):
            return iter(sys.stdin or ())
        return line_editor.read_messages(self._agent.home / HISTORY_FILE, COMMANDS, self._paths)

    @property
    def _paths(self) -> Paths:
        return self._agent._box.paths

    def _recall(self) -> None:
        self._name = next(iter(self._chats.names()), self._name)
        for state in self._chats.load(self._name):
            self._record_turn(state)
        if not (turns := turns_of(self._runs.values())):
            say("This folder has no earlier conversation, so a new one starts.")
            return
        asked, said = (one_line(text, 200) for text in turns[-1])
        say(f"Going on after {plural(len(turns), 'turn')}. The last was:\n> {asked}\n{said}")

    def _record_turn(self, state: RunState) -> None:
        run_id = state.start.run_id
        self._last = self._runs[run_id] = state
        self._agent.add_readings(state.readings)
        if state.has_changed_files and not state.undone and run_id not in self._changing:
            self._changing.append(run_id)

    def _take_turn(self, line: str) -> None:
        agent, watcher, asking = self._agent, self._watcher, self._last
        watcher.latest.clear()
        if asking and asking.question:
            run_id = asking.start.run_id
            run = agent.stream_resumed(run_id, answer=line, on_progress=watcher.on_progress)
        else:
            history = turns_of(self._runs.values())
            run = agent.stream(line, history=history, on_progress=watcher.on_progress)
        self._last = None
        result = watcher.follow(run)
        self._record_turn(state := state_of(run))
        self._chats.add(self._name, result.run_id)
        if said := state.question or result.answer:
            emit_answer(without_verdict(said, state), state)
        show_evidence(state)
        if result.status == "cancelled":
            say("Stopped.")
        elif result.reason and not state.question:
            say(f"{result.status}: {result.reason}")
            show_next_step(state)
        if state.has_changed_files:
            say("/undo takes the changes back, and /diff shows them whole.")

    def _run_command(self, command: str) -> None:
        match command:
            case "/undo":
                self._undo()
            case "/diff":
                self._show_diff()
            case _ if command.split()[0] == "/save":
                self._save(command.removeprefix("/save").strip())
            case "/new":
                self._name, self._runs, self._last = self._chats.new_name(), {}, None
                say("The earlier turns are set aside.")
            case "/trace" if self._last:
                with Journal() as journal:
                    emit("\n".join(trace_as_lines(journal.events(self._last.start.run_id), False)))
            case "/trace":
                say("There is no turn to show.")
            case _:
                if command != "/help":
                    say(f"There is no command {command}.")
                say("\n".join(f"{name:7}{meaning}" for name, meaning in COMMANDS.items()))
                say(line_editor.KEYS)

    def _save(self, name: str) -> None:
        from onbelay.runtime.skills.saving import save_skill

        def ask(listing: str) -> bool:
            say(listing)
            return self._watcher.yes or not is_interactive() or confirm("Save this?")

        if not (self._last and name):
            say("After a turn that went right, type /save and a name, as in /save monthly-report.")
            return
        skill = save_skill(self._last.start.run_id, name, model=self._agent.model, confirm=ask)
        emit(f"Saved {skill.folder}. To repeat it: onbelay skills run {name}")

    def _show_diff(self) -> None:
        drafts = [self._last.start.run_id] if self._last and self._last.draft else []
        if runs := self._changing + drafts:
            emit("\n".join(RunChanges.of(runs[-1]).diff()))
        else:
            say("No turn has changed a file.")

    def _undo(self) -> None:
        def ask(listing: str) -> bool:
            say(listing)
            return self._watcher.yes or not is_interactive() or confirm("Undo this?")

        if not self._changing:
            say("No turn has changes to take back.")
            return
        done = undo(self._changing[-1], confirm=ask)
        if state := self._runs.get(self._changing.pop()):
            state.undone = True
        self._last = None
        emit(f"Restored {plural(len(done.restored), 'path')}.")
