"""The agent: a model, tools and a workspace, put together for each run."""

import json
import logging
import os
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from datetime import date
from pathlib import Path
from typing import Any, TypedDict, Unpack

from pydantic_core import to_jsonable_python

from onbelay.models.catalogue.store import models_folder
from onbelay.models.errors import SchemaError
from onbelay.models.grammar.shape import Shape
from onbelay.models.model import Model, Progress
from onbelay.models.scripted import ScriptedModel
from onbelay.runtime.actions import CallTool, parse_action
from onbelay.runtime.aids import Aids, Effort, checked_effort
from onbelay.runtime.assembly import Assembly
from onbelay.runtime.extensions import Check, Extensions, Strategy
from onbelay.runtime.guidance import Guidance, find_skills
from onbelay.runtime.intent.scope import Files, with_files
from onbelay.runtime.jobs import Job, checked_job
from onbelay.runtime.journal.lease import Lease
from onbelay.runtime.journal.result import Output, Result
from onbelay.runtime.journal.resuming import Reply
from onbelay.runtime.journal.settings import Settings, plain
from onbelay.runtime.journal.storage.place import Place, state_folder
from onbelay.runtime.journal.store import new_run_id
from onbelay.runtime.limits import Guard, Limits
from onbelay.runtime.loop import Observer
from onbelay.runtime.profile import Profile
from onbelay.runtime.prompt.conversation import Turn
from onbelay.runtime.recall.memory import Memory
from onbelay.runtime.run import AsyncRun, Run
from onbelay.runtime.strategies.skills.following import goal_of, prepare_skill
from onbelay.tools.access.permissions import Permissions
from onbelay.tools.access.sandbox_settings import Sandbox
from onbelay.tools.builtin.defaults import builtin_tools
from onbelay.tools.builtin.past import recall, remember, search_history
from onbelay.tools.builtin.reading import read_result
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.policy import Policy
from onbelay.tools.changes.approval import Approver
from onbelay.tools.errors import SetupError
from onbelay.tools.executor import Toolbox
from onbelay.tools.files.paths import Paths
from onbelay.tools.skills.recipe import SkillUse
from onbelay.tools.tables.readings import checked_readings
from onbelay.tools.text.display import is_writable, writable
from onbelay.tools.tool import Tool
from onbelay.tools.tool import tool as make_tool

Schema = Mapping[str, Any]
OnProgress = Callable[[Progress], None]


class RunOptions(TypedDict, total=False):
    files: Files | None
    temperature: float
    seed: int | None
    plan: bool | None
    history: Sequence[Turn]
    attachment: str
    job: Job | None
    dry_run: bool


class Agent:
    """
    Args:
        model: From `load_model`, or a `ScriptedModel`.
        tools: Replaces the built-in set. Plain typed functions are taken too.
        workspace: The only folder that the built-in tools can reach.
        approver: Gets an `Approval` and says yes or no. At the review of a draft, it may also
            return a text that says what should be different, or a list of the only files to
            change. Without one, a run that needs approval ends as `needs_human`.
        aids: By default all. A script gets neither `first_look` nor `checks`, unless asked.
        effort: How many attempts a result gets. With `low`, it gets one, and is seldom `checked`.
        escalate_to: A larger model for the general loop. `model` then takes only the short cuts.
        memory: Long-term memory. Without one, nothing is recalled or kept.
        today: A fixed date for the prompt and for SQL.
        home: The folder for the journal and the copies for undo, in place of ONBELAY_HOME.
        journal: The URL of a PostgreSQL database to hold those, in place of ONBELAY_JOURNAL.
        instructions: Standing orders, which go into the prompt of every run.
        readings: How to read tables that leave it open, such as `day-first` or `decimal-comma`.
        observers: Each gets every event once it is journalled. `Telemetry()` is one.
        strategies: The user's own short cuts, which are offered before the built-in ones.
        checks: Each sees a result before it is given or applied, and may send it back.
        skills: Whether a goal may use a skill, and follows the workspace's `AGENTS.md`.
    """

    _new_id: Callable[[], str] = staticmethod(new_run_id)  # the server names a run before its turn

    def __init__(
        self,
        model: Model,
        tools: Iterable[Tool | Callable[..., Any]] | None = None,
        workspace: str | os.PathLike[str] = ".",
        limits: Limits | None = None,
        *,
        approver: Approver | None = None,
        permissions: Permissions | None = None,
        policy: Policy | None = None,
        sandbox: Sandbox | None = None,
        aids: Aids | None = None,
        effort: Effort = "normal",
        escalate_to: Model | None = None,
        memory: Memory | None = None,
        today: date | None = None,
        home: str | os.PathLike[str] | None = None,
        journal: str | None = None,
        observers: Iterable[Observer] = (),
        instructions: str = "",
        readings: Sequence[str] = (),
        strategies: Iterable[Strategy] = (),
        checks: Iterable[Check] = (),
        skills: bool = True,
    ) -> None:
        for given in (model, escalate_to or model):
            if not isinstance(given, Model):
                raise SetupError(f"{given!r} is no model. Pass what load_model returns.")
        real = not isinstance(model, ScriptedModel)
        self._aids, self._larger = aids or Aids(first_look=real, checks=real), escalate_to
        self.effort, self._uses_skills = checked_effort(effort), skills
        self._extensions = Extensions(tuple(strategies), tuple(checks))
        place, self._observers = Place.of(home, journal), tuple(observers)
        self.model, self.limits, self.home, self._url = (
            model,
            limits or Limits(),
            place.home,
            place.url,
        )
        self.memory, private = memory, [self.home, state_folder(), models_folder()]
        private += [memory.folder] if memory and memory.folder else []
        given_tools = builtin_tools() if tools is None else tools
        chosen = [t if isinstance(t, Tool) else make_tool(t) for t in given_tools] + [read_result]
        sources = {source for tool in chosen for source in tool.sources}
        paths = Paths(Path(workspace), permissions or Permissions(), private, sources)
        chosen = [tool for tool in chosen if tool.needs or _has_grammar(tool)]
        self._given = tuple(dict.fromkeys(tool.name for tool in chosen))
        extras = [search_history, *((remember, recall) if memory else ())]
        chosen += [extra for extra in extras if all(t.name != extra.name for t in chosen)]
        self._box = Toolbox(
            *(chosen, paths, self.home, policy or Policy(), approver, sandbox or Sandbox()),
            *(today, writable(instructions.strip()), checked_readings(readings)),
        )
        self._guards: weakref.WeakSet[Guard] = weakref.WeakSet()

    @property
    def tools(self) -> list[Tool]:
        return list(self._box.tools.values())

    def run(
        self,
        goal: str,
        *,
        output: type[Output] | Schema | None = None,
        files: Files | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        plan: bool | None = None,
        history: Sequence[Turn] = (),
        attachment: str = "",
        job: Job | None = None,
        dry_run: bool = False,
    ) -> Result[Output]:
        """Work on a goal to its end. `output` is a type or a JSON Schema for the answer.

        With `files`, or `@path` in the goal, it uses those files and folders and no others.

        A goal with several separate jobs gets a plan. With `plan=True` any goal does, and the
        approver sees it first. With False, none does.

        `history` has the pairs of message and answer that came before, and `attachment` is text to
        work on. Neither is taken as an order.

        With `job`, the model is not asked what kind of goal it is, and every file that the goal
        names is one to change.

        With `dry_run`, the answer shows what would change, and nothing does. No tool that is not
        marked `risk="read"` is called, unless its changes are staged.

        Raises:
            SetupError: The goal is empty or too large for the window, or one of its files is
                missing.
            SchemaError, JournalError: `output` or the state folder cannot be used.
        """
        return self.stream(
            goal,
            output=output,
            files=files,
            temperature=temperature,
            seed=seed,
            plan=plan,
            history=history,
            attachment=attachment,
            job=job,
            dry_run=dry_run,
        ).result()

    def stream(
        self,
        goal: str,
        *,
        output: type[Output] | Schema | None = None,
        files: Files | None = None,
        temperature: float = 0.0,
        seed: int | None = None,
        plan: bool | None = None,
        history: Sequence[Turn] = (),
        attachment: str = "",
        job: Job | None = None,
        dry_run: bool = False,
        relayed: bool = False,
        on_progress: OnProgress | None = None,
    ) -> Run[Output]:
        """Like `run`, as an iterator of events. `on_progress` hears from the model in between.

        A goal is `relayed` if a front end may have pasted other text into it. Each change asks.
        """
        shape = None if output is None else Shape(output)
        if shape:
            shape.check_grammar()
        settings = self._settings(goal).model_copy(
            update={"temperature": temperature, "seed": seed, "plan": plan, "job": checked_job(job)}
            | {"output": shape and to_jsonable_python(shape.schema), "dry_run": dry_run}
            | {"relayed": relayed}
        )
        settings = with_files(settings, files, self._box.paths)
        lease = Lease(self._place, self._new_id())
        work = self._assembly(lease, on_progress).fresh(settings, shape, history, attachment)
        return Run(lease, lambda: work)

    async def arun(
        self,
        goal: str,
        *,
        output: type[Output] | Schema | None = None,
        **options: Unpack[RunOptions],
    ) -> Result[Output]:
        """Like `run`. Async tools run on this event loop, and cancelling the task ends the run."""
        return await self.astream(goal, output=output, **options).result()

    def astream(
        self,
        goal: str,
        *,
        output: type[Output] | Schema | None = None,
        on_progress: OnProgress | None = None,
        **options: Unpack[RunOptions],
    ) -> AsyncRun[Output]:
        """Like `stream`, for `async for`. `on_progress` is called from the run's thread."""
        return AsyncRun(
            lambda: self.stream(goal, output=output, on_progress=on_progress, **options)
        )

    def resume(
        self,
        run: str,
        *,
        answer: str | None = None,
        approve: bool | Sequence[str] | None = None,
        output: type[Output] | Schema | None = None,
    ) -> Result[Output]:
        """Go on from a run's last step. One that is over, or still waits, gives its result again.

        Args:
            run: Its id, the start of its id, or `last`.
            answer: To the question that it asked, or what should be different in its draft.
            approve: Yes or no to the approval that it waits for, in place of the approver. For a
                draft, also the only files to change. The run then ends as `gave_up`.
            output: The class for a typed answer, which is otherwise plain data.

        Raises:
            RunTaken: Another process is advancing it.
            SetupError: This agent lacks the run's workspace, tools, policy or permissions.
        """
        return self.stream_resumed(run, answer=answer, approve=approve, output=output).result()

    def stream_resumed(
        self,
        run: str,
        *,
        answer: str | None = None,
        approve: bool | Sequence[str] | None = None,
        output: type[Output] | Schema | None = None,
        on_progress: OnProgress | None = None,
    ) -> Run[Output]:
        """Like `resume`, as an iterator of the new events. The first `next` raises its errors."""
        reply = Reply(answer, approve)
        shape = None if output is None else Shape(output)
        return self._continued(Lease.on(self._place, run), reply, shape, on_progress)

    def _continued(
        self, lease: Lease, reply: Reply, shape: Shape | None, on_progress: OnProgress | None
    ) -> Run:
        assembly = self._assembly(lease, on_progress, has_steps=True)
        return Run(lease, lambda: assembly.resumed(self._settings(""), shape, reply))

    def call(
        self, name: str, input: Mapping[str, Any], *, on_progress: OnProgress | None = None
    ) -> Run:
        """Call one tool with no decision by the model, through the same checks, as a run."""
        try:
            call = parse_action({"action": "call_tool", "tool_name": name, "input": dict(input)})
        except (ValueError, TypeError) as error:
            raise SetupError(f"The input for {name} is not plain JSON data: {error}") from None
        assert isinstance(call, CallTool)
        lease = Lease(self._place, new_run_id())
        work = self._assembly(lease, on_progress).direct(self._settings(""), call)
        return Run(lease, lambda: work)

    def run_skill(
        self,
        name: str,
        values: Mapping[str, object] | None = None,
        *,
        on_progress: OnProgress | None = None,
    ) -> Run:
        """Follow a saved skill's steps, as a run. A value that is not given has its default.

        Raises:
            SetupError: There is no such skill or value, or its steps cannot be read.
        """
        skill = find_skills(self._box.paths).get(name)
        use = prepare_skill(skill, values or {}, self._box.today or date.today(), self.home)
        return self._follow(use, on_progress)

    def _follow(self, use: SkillUse, on_progress: OnProgress | None = None) -> Run:
        lease = Lease(self._place, self._new_id())
        work = self._assembly(lease, on_progress, True).follow(self._settings(goal_of(use)), use)
        return Run(lease, lambda: work)

    def add_readings(self, readings: Sequence[str]) -> None:
        """For its later runs. They go before those that it has."""
        self._box.readings = tuple(
            dict.fromkeys((*checked_readings(readings), *self._box.readings))
        )

    def cancel(self) -> None:
        """Stop this agent's runs under way. Any thread may call it."""
        for guard in list(self._guards):
            guard.cancelled.set()

    @property
    def _place(self) -> Place:
        return Place(self.home, self._url)

    def _assembly(
        self, lease: Lease, on_progress: OnProgress | None, has_steps: bool = False
    ) -> Assembly:
        with suppress(OSError):  # the journal will name the cause
            lease.place.seal()
        box = copy(self._box)
        box.paths, guidance = box.paths.for_run(), Guidance()
        if self._uses_skills:
            guidance = Guidance.read(
                box, Budget(Profile(self.model.context).guidance, self.model.count)
            )
        box = guidance.equip(box, has_steps)
        return Assembly(
            *(self.model, self._larger, box, self.limits, self._aids, self.effort),
            self._extensions,
            self.memory,
            *(self._observers, lease, self._guards.add, on_progress or (lambda progress: None)),
            guidance,
        )

    def _settings(self, goal: str) -> Settings:
        box, policy = self._box, self._box.policy
        return Settings(
            goal=writable(goal),
            model=_recipe(self.model),
            escalate_to=_recipe(self._larger),
            tools=self._given,
            own_tools=tuple(name for name in self._given if not box.tools[name].needs),
            instructions=box.instructions,
            limits=plain(self.limits),
            permissions=plain(box.paths.permissions),
            sandbox=plain(box.sandbox),
            aids=plain(self._aids),
            effort=self.effort,
            today=box.today,
            readings=box.readings,
            has_policy=any((policy.rules, policy.result_filters, policy.answer_filters)),
            has_checks=bool(self._extensions.checks),
            memory=self.memory is not None,
            skills=self._uses_skills,
        )


def _recipe(model: Model | None) -> dict[str, Any]:
    return dict(model.recipe) if model and is_writable(model.recipe.get("name", "")) else {}


def _has_grammar(tool: Tool) -> bool:
    """A user can mend their own tool, but not a server's."""
    try:
        json.dumps(tool.parameters)
        Shape(tool.parameters).check_grammar()
    except (SchemaError, TypeError) as error:
        if tool.allowed is None:
            raise SetupError(f"Tool {tool.name}: {error}") from None
        logging.getLogger("onbelay").warning("The MCP tool %s is left out: %s", tool.name, error)
        return False
    return True
