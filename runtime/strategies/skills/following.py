"""Following a saved skill's steps. No model decides anything."""

from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path

from onbelay.runtime.actions import CallTool, FinalAnswer, GiveUp
from onbelay.runtime.checks import claims
from onbelay.runtime.checks.report import afterword
from onbelay.runtime.context import Dependencies
from onbelay.runtime.guidance import UNAPPROVED
from onbelay.runtime.journal.events import Decided, Event, Evidence, SkillChosen
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt.forms import fenced, fenced_form, text_in_fence
from onbelay.runtime.strategies.skills import prompts
from onbelay.tools.builtin.data import NO_ROWS
from onbelay.tools.errors import SetupError, ToolError
from onbelay.tools.skills.expectations import digest
from onbelay.tools.skills.finding import Skill
from onbelay.tools.skills.placeholders import Rows, fill, map_texts
from onbelay.tools.skills.recipe import ANSWER, SkillUse, Step
from onbelay.tools.skills.values import settle_values, spell_all
from onbelay.tools.tables.cells import read_result
from onbelay.tools.tables.schema.catalogue import key
from onbelay.tools.text.display import some

MISFIT = "The skill no longer fits."
_REPEATED = "These are your saved steps, and what they rely on still holds."
_REWRITTEN = "A model wrote {what} anew, as its sources or the values have changed."
_BROKEN = (
    "invalid_input",
    "not_allowed",
    "bad_path",
    "outside_workspace",
    "protected",
    "read_only",
)


def prepare_skill(skill: Skill, given: Mapping[str, object], today: date, home: Path) -> SkillUse:
    values = settle_values(skill.recipe, given, today)
    doubt = "" if skill.is_approved(home) else UNAPPROVED.format(name=skill.name)
    return SkillUse(name=skill.name, recipe=skill.recipe, values=values, doubt=doubt)


def goal_of(use: SkillUse) -> str:
    try:
        return fill("goal", use.recipe.goal, list_values(use))
    except ToolError as error:
        raise SetupError(f"In the skill's goal, {error.message} Mend that place.") from None


def list_values(use: SkillUse) -> dict[str, Rows]:
    return {name: [forms] for name, forms in spell_all(use.recipe, use.values).items()}


def as_rows(result: str) -> Rows:
    """Under no column's name, each has the whole result."""
    table, _ = read_result(result.split("\n"))
    header, *rows = table if table[1:] else [[], []]
    return [{"": result} | dict(zip(map(key, header), row, strict=True)) for row in rows]


def find_basis(use: SkillUse, attempts: list[Attempt], texts: list[str]) -> str:
    """The digest of what a model would write from, after these calls with these results."""
    sources = (text for one, text in zip(attempts, texts, strict=True) if _is_a_source(one))
    return digest(*use.values.values(), *sources)


def digest_rows(result: str) -> str:
    return digest(*sorted(result.split("\n")))


def _is_empty(step: Step, result: str) -> bool:
    """Writing the same text again is no such case."""
    if step.tool == "query_database":  # a sum of no rows is empty, and a count is 0
        cells = {cell for row in as_rows(result) for column, cell in row.items() if column}
        return result.startswith(NO_ROWS) or cells == {"", "0"}
    is_unchanged = step.tool == "edit_table" and result.startswith("Nothing changed")
    return is_unchanged or result.startswith(("Saved 0 ", NO_ROWS))


def _is_a_source(attempt: Attempt) -> bool:
    return attempt.succeeded and not attempt.call.tool_name.startswith("expect_")


class SkillFollower:
    """It keeps no state: the run's nth call is the skill's nth step."""

    def __init__(self, use: SkillUse, dependencies: Dependencies) -> None:
        self._use, self._dependencies = use, dependencies

    def check(self, run: RunState) -> None:
        """Each step is made once."""

    def decide(self, run: RunState) -> Iterator[Event]:
        if run.skill is None:
            yield SkillChosen(skill=self._use, usage=self._dependencies.client.take_side_usage())
        try:
            decided = self._next(run)
        except ToolError as error:
            reason = f"{MISFIT} {error.message}" if error.code == "misfit" else error.message
            decided = Decided(
                action=GiveUp(reason=self._dependencies.box.policy.filter_answer(reason))
            )
        usage = self._dependencies.client.take_side_usage()
        yield decided.model_copy(update={"by_rule": True, "strategy": "skill", "usage": usage})

    def _next(self, run: RunState) -> Decided:
        use, made = self._use, run.attempts()
        texts = [one.whole_text(self._dependencies.results) for one in made]
        steps = [step for step in use.recipe.steps if step.tool != ANSWER]
        known, doubts, faults = list_values(use), [use.doubt], list[str]()
        for place, (step, attempt, text) in enumerate(zip(steps, made, texts, strict=False)):
            faults += filter(None, [self._judge(step, attempt, text, known)])
            if self._is_outdated(step, made[:place], texts[:place]):
                doubts.append(_REWRITTEN.format(what=attempt.call.input.get("path")))
            known |= {step.name: as_rows(text)} if step.name and attempt.succeeded else {}

        def prepare(step: Step) -> dict[str, object]:
            given = map_texts(step.input, partial(fill, known=known))
            if self._is_outdated(step, made, texts):
                sources = [t for one, t in zip(made, texts, strict=True) if _is_a_source(one)]
                earlier = "" if step.tool == ANSWER else str(given.get(step.written, ""))
                given[step.written] = self._write("\n\n".join(sources), earlier)
            return dict(given)

        for step in steps[len(made) :][:1]:
            if not self._dependencies.has_built_in(step.tool):  # no other stays in the sandbox
                raise ToolError(
                    "not_allowed",
                    f"The skill needs {step.tool}, which is not built in, or not allowed here.",
                )
            return Decided(action=CallTool(tool_name=step.tool, input=prepare(step)))
        if faults and not (run.draft or use.doubt):  # no review will show them
            raise ToolError("misfit", "\n".join(faults))
        answers = [step for step in use.recipe.steps if step.tool == ANSWER]
        lines = [str(prepare(step).get("text", "")).strip() for step in answers]
        if any(self._is_outdated(step, made, texts) for step in answers):
            doubts.append(_REWRITTEN.format(what="the answer"))
        lines += [one.outcome.report for one in run.draft if one.outcome] + afterword(run)
        clean = self._dependencies.box.policy.filter_answer
        caveats = [Evidence(kind="caveat", source=clean(one)) for one in doubts + faults if one]
        return Decided(
            action=FinalAnswer(answer=clean("\n".join(lines) or "Nothing changed.")),
            checks=tuple(caveats),
            doubt=caveats[0].source if caveats else _REPEATED,
        )

    def _judge(self, step: Step, attempt: Attempt, text: str, known: Mapping[str, Rows]) -> str:
        """A doubt, if there is one. Raises ToolError if the run has to stop."""
        expected = [fill("expect", line, known) for line in step.expect]
        if not attempt.succeeded:
            fault = text
        elif gone := [line for line in expected if line not in text.split("\n")]:
            fault = f"{step.tool} no longer gives {some(gone)}, from which a step was written."
        elif self._use.values and _is_empty(step, text):
            fault = f"With these values, {step.tool} finds nothing. {text}"
        elif step.gave and step.gave != digest_rows(text):
            return f"{step.tool} gives another result than the one that a step was written for."
        else:
            return ""
        if step.on_failure == "skip" and attempt.error_code in (None, "no_match", "not_found"):
            return ""
        if step.on_failure != "ask":
            raise ToolError("invalid_input" if attempt.error_code in _BROKEN else "misfit", fault)
        return fault

    def _is_outdated(self, step: Step, made: list[Attempt], texts: list[str]) -> bool:
        return bool(step.written and step.basis) and step.basis != find_basis(
            self._use, made, texts
        )

    def _write(self, sources: str, earlier: str) -> str:
        """A figure that no source gives may be the last one's, so such a text is never used."""
        client, goal = self._dependencies.client, goal_of(self._use)
        cause = "It was cut, or its sources do not fit the model's window."
        for pattern in dict.fromkeys(
            [earlier and prompts.PATTERN.format(text=fenced(earlier)), ""]
        ):
            asked = prompts.TO_WRITE.format(sources=sources, pattern=pattern, goal=goal)
            [reply] = client.attempts(
                prompts.WRITE, [asked], [fenced_form(client.profile.short_reply, "")]
            )
            if text := text_in_fence(reply or ""):
                if not (made_up := claims.figures(text, f"{sources}\n{goal}", goal)):
                    return text
                cause = f"No source gives {some(made_up)}."
        raise ToolError("misfit", f"The model could not write its text anew. {cause}")
