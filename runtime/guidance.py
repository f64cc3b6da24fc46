"""What a folder tells an agent: `AGENTS.md`, and skills. Neither gives a run any right."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from pathlib import Path

from onbelay.models.catalogue.installation import BUNDLED
from onbelay.runtime.journal.state import RunState
from onbelay.tools.access.permissions import lineage
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.calling.budget import Budget
from onbelay.tools.calling.calls import Call
from onbelay.tools.changes.change_set import ChangeSet
from onbelay.tools.documents.cache import Converter
from onbelay.tools.errors import ToolError
from onbelay.tools.executor import Toolbox
from onbelay.tools.files.paths import Paths, inside
from onbelay.tools.skills import expectations
from onbelay.tools.skills.finding import MANIFEST, Skills
from onbelay.tools.skills.using import READ_SKILL, RUN_SCRIPT, make_skill_tools
from onbelay.tools.text.display import as_clause, some
from onbelay.tools.tool import Tool
from onbelay.tools.workspace import Workspace

FILE = "AGENTS.md"
UNAPPROVED = "You have not saved or approved the skill {name} as it is now."


def find_skills(paths: Paths) -> Skills:
    return Skills.find(paths, [BUNDLED / "skills"])


@dataclass(frozen=True)
class Guidance:
    skills: Skills = field(default_factory=Skills)
    text: str = ""
    notes: tuple[str, ...] = ()
    """For the user: what the run follows, and what it leaves out."""

    @classmethod
    def read(cls, box: Toolbox, budget: Budget) -> "Guidance":
        """Only for an agent that may read files."""
        if not _may_call(box, "read_file"):
            return cls()
        skills, text, notes = find_skills(box.paths), "", []
        if (box.paths.root / FILE).is_file():
            workspace = Workspace(box.paths, Redaction(box.policy.redact_secrets), Converter())
            try:
                whole = box.policy.filter_result(workspace.document(FILE).text).strip()
                text = budget.head(whole)
                cut = f" Only its first {budget.tokens} tokens fit." * (text != whole)
                notes = [f"Following {FILE}.{cut}"] * bool(text)
            except ToolError as error:
                notes = [f"{FILE} is not followed: {error.message}"]
        return cls(skills, text, (*notes, *skills.problems))

    def equip(self, box: Toolbox, has_steps: bool) -> Toolbox:
        """With the text, and with those tools for skills that reach no further than its own."""
        box, more = copy(box), list[Tool]()
        box.instructions = "\n".join(filter(None, [box.instructions, self.text]))
        if (has_steps or self.skills.by_name) and _may_call(box, "read_file"):
            more += [expectations.expect_text, expectations.expect_same, expectations.expect_files]
            more += [expectations.expect_figures, expectations.expect_header]
            more += [expectations.expect_columns] * _may_call(box, "query_database")
        if not all(skill.is_saved for skill in self.skills.by_name.values()):
            read, run = make_skill_tools(self.skills, _may_call(box, "run_command"))
            more += [read, run] if _may_call(box, "run_python") else [read]
        box.tools = box.tools | {tool.name: tool for tool in more if tool.name not in box.tools}
        return box

    def find_reasons_to_ask(self, run: RunState, changes: ChangeSet, box: Toolbox) -> Iterator[str]:
        """For a review of the draft, whatever else would let it apply."""
        paths = box.paths
        targets = inside(paths.root, [paths.root / FILE, paths.root / ".agents"])
        targets += inside(paths.root, [skill.folder for skill in self.skills.by_name.values()])
        own = {name.casefold() for name in targets}
        orders = [
            change.path
            for change in changes.changes
            if not change.is_of_folder
            if own.intersection(lineage(folded := change.path.casefold()))
            or {FILE.casefold(), ".agents"}.intersection(folded.split("/"))
        ]
        if orders:
            yield f"it changes the agent's own instructions or skills ({some(orders)})"
        made = [one.call for one in run.attempts() if one.succeeded]
        used = {str(c.input.get("name")) for c in made if c.tool_name in (READ_SKILL, RUN_SCRIPT)}
        read = {Path(str(c.input["path"])).parent.name for c in made if _reads_a_skill(c)}
        used |= read & self.skills.by_name.keys()
        for name in sorted(used):
            if not ((skill := self.skills.by_name.get(name)) and skill.is_approved(box.state)):
                yield as_clause(UNAPPROVED.format(name=name))
        if run.skill and run.decided:
            yield from (as_clause(one.source) for one in run.decided.checks if one.kind == "caveat")


def _may_call(box: Toolbox, name: str) -> bool:
    return bool((tool := box.tools.get(name)) and tool.needs and not box.refusal(tool))


def _reads_a_skill(call: Call) -> bool:
    name = Path(str(call.input.get("path", ""))).name
    return call.tool_name == "read_file" and name.casefold() == MANIFEST.casefold()
