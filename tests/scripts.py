"""Short ways to write scripted runs."""

import io
import json
import re
import subprocess
import sys
from collections import defaultdict
from difflib import SequenceMatcher

from jsonschema import Draft202012Validator
from llguidance import LLMatcher, LLTokenizer, grammar_from
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from onbelay import Agent, Journal, Model, Permissions, ScriptedModel, Usage
from onbelay.models.errors import NoReply
from onbelay.models.grammar.schema import follow
from onbelay.models.model import Completion
from onbelay.models.typed import prompts as typed
from onbelay.runtime.journal import wire
from onbelay.runtime.prompt import (
    changing,
    examples,
    interpreting,
    organising,
    own_tools,
    prompts,
    querying,
)
from onbelay.runtime.strategies.skills import prompts as skills
from onbelay.tools.tables.filling.labels import ASKING_SYSTEM

SIDE_CALLS = {
    "intent": examples.INTENT.system,
    "approach": examples.APPROACH.system,
    "restate": examples.RESTATE.system,
    "refusal": examples.REFUSAL.system,
    "kind": examples.NOTE_KIND.system,
    "corrects": examples.CORRECTS.system,
    "merge": examples.MERGE.system,
    "edit_kind": examples.EDIT_KIND.system,
    "file_kind": examples.FILE_KIND.system,
    "number": examples.NUMBER.system,
    "reach": examples.REACH.system,
    "replace": examples.REPLACEMENT.system,
    "select": organising.SELECTION.system,
    "interpret": interpreting.INTERPRET.system,
    "parts": interpreting.PARTS.system,
    "lines": changing.PICK_LINES.system,
    "labels": changing.LABELS.system,
    "split": querying.SPLIT.system,
    "shaped_sql": changing.EDIT_ROWS.system,
    "line_edit": changing.EDIT_LINES.system,
    "repair": prompts.REPAIR_SYSTEM,
    "reply": prompts.REPLY_SYSTEM,
    "sql": prompts.SQL_SYSTEM,
    "read": prompts.READ_SYSTEM,
    "reply_kind": examples.REPLY_KIND.system,
    "is_sum": examples.ARITHMETIC.system,
    "author": examples.AUTHOR.system,
    "link": own_tools.LINK.system,
    "fit": own_tools.FIT.system,
    "skill": skills.CHOOSE.system,
    "skill_values": skills.FILL.system,
    "skill_fits": skills.CONFIRM.system,
    "source": examples.SOURCE.system,
    "column": examples.COLUMN.system,
    "words": examples.OTHER_WORDS.system,
    "edit": prompts.EDIT_SYSTEM,
    "write": prompts.WRITE_SYSTEM,
    "name": prompts.NAME_SYSTEM,
    "shell": organising.PLACING.system,
    "script": prompts.SCRIPT_SYSTEM,
    "plan": prompts.PLAN_SYSTEM,
    "columns": prompts.COLUMNS_SYSTEM,
    "row": ASKING_SYSTEM.partition("{")[0],
    "own": "You find due dates.",
    "map": "The user gives you one of several files.",
    "typed": typed.FIELDS.partition("{")[0],
    "sorting": typed.SORTING,
    "copied": typed.COPIED[0][1],
}
LATER_ATTEMPTS = {
    "quote": f'start: "{prompts.QUOTING}',
    "reasoned": "Let's see",
    "planned_edit": prompts.EDIT_PLAN,
    "planned_sql": prompts.SQL_PLAN,
    "with_sql": "```sql\nWITH",
    "reasoned_own": "Let's think",
    "steps": 'start: "Steps:',
    "program": f"{examples.PROGRAM}([a-z_]",
    "careful": "start: \"Let's read",
}
"""By how their forms start. One that is given no reply counts as cut."""
_CUT = (
    *LATER_ATTEMPTS,
    "column",
    "link",
    "fit",
    "interpret",
    "parts",
    "whole_edit",
    "explained_sql",
)
GIVE_UP = {"give_up": "The general loop found no way either."}
UNCHECKED = Permissions(apply_unchecked=True)
FENCES = {"shell": "bash", "script": "python"}


def call(tool_name, /, **arguments):
    return {"action": "call_tool", "tool_name": tool_name, "input": arguments}


def together(*calls):
    parts = [{"tool_name": one["tool_name"], "input": one["input"]} for one in calls]
    return {"action": "call_tools", "calls": parts}


def answer(value="done"):
    return {"action": "final_answer", "answer": value}


def calls(*made):
    """Calls as a real model writes them. The Actor holds these against the step's grammar."""
    return {"calls": [{"name": one["tool_name"], "arguments": one["input"]} for one in made]}


def finish(text="Done.", undone=()):
    """A real model's answer on files, which goes through the parts of the goal."""
    parts = [{"part": "The work", "done": True}, *({"part": p, "done": False} for p in undone)]
    return {"parts": parts, "answer": text}


def reading(file, meaning, function):
    """A reply to the prompt that shows the folder. For a question, it has only the file."""
    return f'File: "{file}"\n' + f"{meaning}\n{function}" * (function != "answer")


def events_of(result, kind):
    with Journal() as journal:
        return [event for event in journal.events(result.run_id) if event.type == kind]


def placeholder(node, root):
    match node:
        case {"$ref": reference}:
            return placeholder(follow(root, reference), root)
        case {"const": value} | {"enum": [value, *_]}:
            return value
        case {"anyOf": [option, {"properties": {"answer": {"const": prompts.NEED_MORE}}}]}:
            return placeholder(option, root)
        case {"anyOf": [*_, option]}:
            return placeholder(option, root)
        case {"minProperties": 1, "additionalProperties": {**field}}:
            return {"scripted": placeholder(field, root)}
        case {"type": "object"}:
            fields = node.get("properties", {})
            return {key: placeholder(fields.get(key, {}), root) for key in node.get("required", ())}
        case {"type": "array"}:
            return [
                placeholder(node.get("items", {}), root) for _ in range(node.get("minItems", 0))
            ]
        case {"type": "string"}:
            return "(scripted)"
        case {"type": "integer" | "number"}:
            return node.get("minimum", 0)
        case {"type": "boolean"}:
            return False
    return None


class Recorder(ScriptedModel):
    """Keeps its requests. A side call with no reply left gets the least that fits."""

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.requests = []

    def complete(self, request):
        self.requests.append(request)
        try:
            return super().complete(request)
        except NoReply:
            value = placeholder(request.schema, request.schema)
            return Completion(json.dumps(value), value, Usage(read=self.measure(request.messages)))

    def prompt(self, index=-1):
        return "\n".join(message.content for message in self.requests[index].messages)

    def allows(self, index, action):
        """Whether the grammar of that decision has room for the action."""
        request = next(request for request in self.requests if request.decision == index)
        written = wire.short_form(wire.read(action))
        forms = (
            written,
            {"why": ""} | written,
            {"parts": [{"part": "All", "done": True}]} | written,
        )
        return any(map(Draft202012Validator(request.schema).is_valid, forms))


class Actor(Model):
    """Stands in for a real model: each kind of side call gets the replies given under its name."""

    def __init__(self, actions=(), *, context=8192, **replies):
        self.name, self.context, self._script = "actor", context, Recorder(actions, context=context)
        usual = {"approach": "find_fact", "refusal": "delivers", "kind": "fact", "corrects": "both"}
        usual |= {"edit_kind": "change", "file_kind": "text"}
        usual |= {
            "number": "none",
            "reach": "a place",
            "reply_kind": "text",
            "is_sum": "none",
            "source": "other",
            "words": "a, b",
            "copied": "copied",
        }
        given = (usual | replies).items()
        self._replies = {kind: [*r] if isinstance(r, list) else [r] for kind, r in given}
        self.prompts, self.systems, self.allows = defaultdict(list), {}, self._script.allows
        self._edits_by_line = False

    def complete(self, request):
        first = request.messages[0].content.removeprefix(f"{typed.ABSENT}\n\n")
        kind = next((kind for kind, start in SIDE_CALLS.items() if first.startswith(start)), "pick")
        kind = kind if request.decision is None else "general"
        form = (request.pattern or request.grammar or "").removesuffix(f"|{prompts.NEED_MORE}")
        kind = next(
            (name for name, start in LATER_ATTEMPTS.items() if form.startswith(start)), kind
        )
        kind, form_of_reply = self._stand_in_for(kind, request), kind
        self.prompts[kind].append("\n".join(m.content for m in request.messages[request.fixed :]))
        self.systems[kind] = first
        if kind == "pick":
            self.prompts[kind][-1] = first
        if request.messages[-1].content == examples.PLAIN_REPLY:
            return Completion("delivers", "delivers", Usage())
        if kind not in self._replies and kind in _CUT:
            return Completion("", "", Usage(), cut=True)
        if kind not in self._replies:
            reply = self._script.complete(request)
            if kind == "general" and "action" not in reply.value:
                Draft202012Validator(request.schema).validate(reply.value)
            return reply
        replies = self._replies[kind]
        value = replies.pop(0) if replies[1:] else replies[0]
        if value == prompts.NEED_MORE:
            pass
        elif form_of_reply == "shaped_sql":
            value = _with_shapes(request, value)
        elif form_of_reply == "line_edit" and kind == "edit":
            asked = request.messages[request.fixed].content
            value = as_commands(re.findall(r"(?m)^\d+\|.*", asked), value)
        elif kind == "split" or kind == "sql":
            value = f"```sql\n{value};\n"
        elif kind == "planned_sql":
            value = f"{prompts.SQL_PLAN}look.\n\n```sql\n{value};\n"
            value += "```" if form.endswith("{0,2}") else ""
        elif kind == "planned_edit":
            value = f"{prompts.EDIT_PLAN}that.\n\n```\n{value}```"
        elif kind in ("quote", "reasoned"):
            *quotes, short = value
            start = "\n> ".join([prompts.QUOTING, *quotes]) if quotes else f"{prompts.REASONING}So."
            value = start + prompts.SHORT_ANSWER + short
        elif kind == "reasoned_own":
            value = f"{prompts.THINKING}So.{prompts.SHORT_ANSWER}{value}"
        elif kind == "with_sql":
            value = f"```sql\n{value};\n"
        elif kind == "script" and "for line in" in request.pattern:
            value = f"```python\n{value}"
        elif kind in ("edit", "whole_edit", "write"):
            value = request.pattern.partition("\n")[0] + f"\n{value}```"
        elif kind == "intent":
            unmarked = [
                n for n in re.findall(r'" ([^"]+):" MARK', request.grammar) if n not in value
            ]
            value = value if value.startswith("tell ") else f"do it: {value}"
            value += "".join(f" {name}: read" for name in unmarked)
        elif kind == "select" and "WHERE" in value:
            value = re.sub(r"^(?!delete)([a-z ]+) WHERE", r"\1 TO 'there' WHERE", value) + ";"
        elif kind == "name":
            value = f"`{value}`"
        elif kind == "restate":
            value = examples.RESTATED + value
        elif kind in FENCES:
            value = f"```{FENCES[kind]}\n{value}```"
        if request.grammar or request.pattern:
            assert follows(request, value), (kind, value)
        elif value == prompts.NEED_MORE:
            Draft202012Validator(request.schema).validate({"answer": value})
        return Completion(str(value), {"answer": value} if kind == "pick" else value, Usage(read=1))

    def _stand_in_for(self, kind, request):
        """A first attempt takes the plain `sql` or `edit` reply, and puts it into its own form."""
        if kind == "shaped_sql":
            return "explained_sql" if "\nThat is: " in request.messages[-1].content else "sql"
        if kind == "line_edit":
            self._edits_by_line = True
            return kind if kind in self._replies else "edit"
        return "whole_edit" if kind == "edit" and self._edits_by_line else kind

    @property
    def decisions(self):
        """The requests of the general loop."""
        return [request for request in self._script.requests if request.decision is not None]

    def count(self, text):
        return self._script.count(text)

    def measure(self, messages):
        return self._script.measure(messages)

    def close(self):
        pass


def _with_shapes(request, sql):
    """Each statement after the name of its shape. One that has none belongs to the one before."""
    names, said = re.findall(r"([A-Z][a-z ]+):\n", request.pattern), []
    for statement in sql.split(";\n"):
        shaped = (f"{name}:\n{statement};" for name in names)
        said.append(next((one for one in shaped if follows(request, one)), f"{statement};"))
    return "\n".join(said)


def as_commands(old, text):
    """The commands on these numbered lines that give the text."""
    new, said = text.splitlines(), []
    matcher = SequenceMatcher(None, [line.partition("|")[2] for line in old], new, False)
    for step, start, end, first, last in matcher.get_opcodes():
        gone, added = old[start:end], "\nand 1|".join(new[first:last])
        if step == "insert":
            said.append(f"After {old[start - 1]}" if start else f"Before {old[0]}")
            said.append(f"add 1|{added}")
        elif step == "replace":
            said += [f"Replace {gone.pop(0)}", f"with 1|{added}"]
        said += [f"Delete {line}" for line in gone if step != "equal"]
    return "\n".join(said or [f"Replace {old[0]}", f"with {old[0]}"])


def follows(request, text):
    """Whether a real model could have written this under the request's grammar."""
    grammar = grammar_from(
        "lark" if request.grammar else "regex", request.grammar or request.pattern
    )
    matcher = LLMatcher(tokenizer := LLTokenizer("byte"), grammar, log_level=0)
    return matcher.consume_tokens(tokenizer.tokenize_str(text)) and matcher.is_accepting()


def play(folder, actions, goal="Do the job.", context=8192, job=None, **options):
    """The run's result, and the result of each call."""
    agent = Agent(ScriptedModel(actions, context=context), workspace=folder, **options)
    run = agent.stream(goal, job=job)
    results = [event.outcome.result for event in run if event.type == "call_finished"]
    return run.result(), results


def yes(approval):
    return True


def use(folder, tool_name, /, **arguments):
    """One approved call's result."""
    return play(folder, [call(tool_name, **arguments), answer()], approver=yes)[1][0]


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def pdf(*pages):
    file = io.BytesIO()
    with PdfPages(file) as document:
        for text in pages:
            figure = Figure()
            figure.text(0.1, 0.5, text)
            document.savefig(figure)
    return file.getvalue()


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def script_file(path, actions):
    path.write_text("\n".join(map(json.dumps, actions)))
    return f"script:{path}"


def onbelay(*arguments, **options):
    command = [sys.executable, "-m", "onbelay", *map(str, arguments)]
    options = {"stdin": subprocess.DEVNULL, "timeout": 300, **options}
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
