"""Testing what the model has written for a file, before it is staged."""

import ast
import difflib
import re
from contextlib import suppress
from dataclasses import dataclass

from onbelay.runtime.checks import claims
from onbelay.runtime.checks.actions import sources_of, unsupported
from onbelay.runtime.context import Context
from onbelay.runtime.intent.approach import EditKind
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.prompt import examples, prompts
from onbelay.runtime.prompt.ranking import is_code
from onbelay.tools.review.content_checks import must_parse, new_syntax_error
from onbelay.tools.text.display import one_line, some
from onbelay.tools.text.words import normalise, plain_words, stems, without_accents

_FEW_LINES = 2
_FEW_WORDS = 6
_KEY = re.compile(r'"([^"\n]+)"\s*:|^\s*(?:\[+([^\]\n]+)\]|(?:def|class) (\w+))', re.MULTILINE)
_SETTING = re.compile(r"^\s*([\w.-]+)\s*[=:]", re.MULTILINE)
_BLANK = re.compile(r"\[[^\W\d][^\[\]\n]{2,50}\](?![(\[:])")
_ELLIPSIS = re.compile(r"(?m)^\W*(?:\.\.\.|…)")
_PROSE = (".txt", ".md", ".docx")


class Unclear(Exception):
    """The message is a question for the user."""


@dataclass(frozen=True)
class Draft:
    name: str
    old: str
    new: str
    """The lines that the model was shown, and what it made of them."""
    whole_old: str
    whole_new: str


class Review:
    """Judges the tries at one file. A fault is in words for the model. A pass is noted."""

    def __init__(self, context: Context, run: RunState, kind: EditKind) -> None:
        self._context, self._run, self._kind = context, run, kind
        self._goal, self._is_on = context.task.goal, context.dependencies.aids.checks
        self._reminded = False

    def fault(self, draft: Draft) -> str | None:
        if draft.new.strip() == draft.old.strip():
            return prompts.UNCHANGED
        if not self._is_on:
            return None
        found = self._losses(draft) or self._fault_in_form(
            draft.name, draft.whole_old, draft.whole_new
        )
        if not found and (
            blanks := _blanks(draft.name, draft.new, f"{draft.whole_old}{self._goal}")
        ):
            found = prompts.BLANKS.format(blanks=some(blanks))
        if not found and not is_code(draft.name):
            found = self._fault_in_values(draft)
        if not found:
            self._context.passed("no line was lost unasked")
        return found

    def would_pass(self, draft: Draft) -> bool:
        """For a further attempt, of which nothing is noted or asked."""
        noted = list(self._context.checks)
        try:
            return not Review(self._context, self._run, self._kind).fault(draft)
        except Unclear:
            return False
        finally:
            self._context.checks[:] = noted

    def fault_in_rows(self, draft: Draft) -> str | None:
        """Its texts are the rows that change. Its whole ones are the rows shown, and the SQL."""
        found = self._is_on and (
            self._overwritten(draft) or self._too_wide(draft) or self._fault_in_values(draft)
        )
        if not found:
            self._context.passed("each statement matched a row, and no other cell changed")
        return found or None

    def fault_in_new(self, name: str, text: str, sources: str) -> str | None:
        if not self._is_on:
            return None
        if not text.strip():
            return prompts.EMPTY
        if found := self._fault_in_form(name, None, text) or self._misspelt(sources, text):
            return found
        blanks = _blanks(name, text, f"{sources}{self._goal}")
        if blanks and not _wants_a_template(self._context):
            return prompts.BLANKS.format(blanks=some(blanks))
        # Those of a source may be a form's, or text that is rightly copied.
        copied = [] if blanks else _blanks(name, text, self._goal)
        if copied and not self._reminded and not _wants_a_template(self._context):
            self._reminded = True
            return prompts.BLANKS.format(blanks=some(copied))
        if copied:
            self._context.caveat(f"It still has {some(copied)}.")
        if sources and not is_code(name):
            made_up = set(unsupported(text, self._run, self._context))
            if made_up := made_up.intersection(claims.new_figures(text, sources)):
                return prompts.NO_SOURCE.format(claims=some(sorted(made_up)))
            self._context.passed("its figures come from the sources")
        return None

    def _fault_in_form(self, name: str, old: str | None, new: str) -> str | None:
        if error := new_syntax_error(name, old, new):
            return prompts.BROKEN.format(error=error)
        if name.endswith(".py") and (names := _undefined(new) - _undefined(old or "")):
            return prompts.UNDEFINED.format(names=some(sorted(names)))
        if must_parse(name, old):
            self._context.passed("it parses")
        return None

    def _losses(self, draft: Draft) -> str | None:
        before, after = (
            [line for line in t.split("\n") if line.strip()] for t in (draft.old, draft.new)
        )
        kept, unasked = set(after), self._unasked(before)
        lost = min(len([line for line in unasked if line not in kept]), len(before) - len(after))
        if lost > max(_FEW_LINES, len(before) // 2) or (before and not after):
            return prompts.LOST_LINES
        if any(
            _ELLIPSIS.search(line) for line in set(after) - set(before)
        ) and not _ELLIPSIS.search(draft.old + self._goal):
            return prompts.LOST_LINES
        if self._kind not in ("remove", "several"):
            keys = _keys(draft.name, draft.whole_old) - _keys(draft.name, draft.whole_new)
            if keys := {key for key in keys if self._unasked([key])}:
                return prompts.LOST_KEYS.format(names=some(sorted(keys)))
        words = set(plain_words(draft.old))
        is_recast = len(words - set(plain_words(draft.new))) > max(_FEW_WORDS, len(words) * 2 // 3)
        may_recast = draft.name in self._context.task.intent.to_change or self._kind == "fix_bug"
        if is_recast and not may_recast:
            return prompts.LOST_LINES
        return None if is_code(draft.name) else self._overwritten(draft)

    def _overwritten(self, draft: Draft) -> str | None:
        """What is only to add must not replace a line that the goal does not speak of."""
        kept = set(plain_words(f"{draft.new} {self._goal}"))
        for line in draft.old.split("\n") if self._kind == "add" else ():
            words = [word for word in plain_words(line) if not word.isdigit()]  # "add 5 to each"
            if not kept.issuperset(words if self._unasked([line]) else words[:1]):
                return prompts.OVERWRITTEN
        before, after = (len(re.findall(r"\d+", text)) for text in (draft.old, draft.new))
        has_new_figures = claims.new_figures(draft.new, draft.old)
        is_lost = self._kind == "add" and after < before and not has_new_figures
        return prompts.OVERWRITTEN if is_lost else None

    def _too_wide(self, draft: Draft) -> str | None:
        """The goal speaks of some rows, and the statements take others too."""
        before, after = (text.split("\n")[1:] for text in (draft.old, draft.new))
        unasked = self._unasked(before)
        if len(before) - len(after) > len(before) - len(unasked) and self._kind not in (
            "remove",
            "several",
        ):
            return prompts.OTHER_ROWS
        wanted = {stem for stem in stems(self._goal) if stem.isalpha()}
        named = [row for row in before if wanted.intersection(stems(row))]
        if (
            0 < len(named) < len(before)
            and "WHERE" not in draft.whole_new.upper()
            and not self._reminded
        ):
            self._reminded = True
            return prompts.ALL_ROWS
        return None

    def _unasked(self, lines: list[str]) -> list[str]:
        wanted = set(stems(self._goal))
        return [line for line in lines if wanted.isdisjoint(stems(line))]

    def _fault_in_values(self, draft: Draft) -> str | None:
        known = f"{draft.whole_old}\n{draft.old}"
        if found := self._misspelt(known, draft.new):
            return found
        computed = claims.new_figures(draft.new, f"{known}\n{sources_of(self._run, self._context)}")
        written = set(computed).difference(claims.new_figures(draft.new, draft.whole_new))
        if written and not _has_a_number(self._context):
            raise Unclear(f"What should the new value in {draft.name} be? Nothing gives it.")
        given = claims.new_figures(self._goal, f"{draft.name} {draft.old}")
        missing = claims.new_figures(" ".join(given), f"{draft.new}\n{draft.whole_new}")
        # A figure of the goal may only say which or when. So the model may stand by its text.
        if missing and not computed and not self._reminded:
            self._reminded = True
            return prompts.LEFT_OUT.format(figures=some(missing))
        if missing and not computed:
            self._context.caveat(f"The request has {some(missing)}, and the change does not.")
        elif given and not missing:
            self._context.passed("the request's figures are in it")
        return None

    def _misspelt(self, old: str, new: str) -> str | None:
        """A name from the goal that is nearly in the result, and not quite."""
        had, has, given = map(_words, (old, new, self._goal))
        written = {without_accents(word): word for word in sorted(has - had - given)}
        for name in re.findall(r"(?<![.?!] )(?<!^)\b[^\W\d_]{4,}", self._goal):
            if name[0].isupper() and (word := normalise(name)) not in has:
                for near in difflib.get_close_matches(without_accents(word), written, 1, 0.82):
                    if not (written[near].startswith(word) or word.startswith(written[near])):
                        return prompts.MISSPELT.format(word=name)
        return None


def gives_a_value(context: Context) -> bool:
    """Whether the goal says what the new content is to be."""
    return (
        context.client.classify(examples.GIVES_VALUE, one_line(context.task.goal, 600)) == "clear"
    )


def _has_a_number(context: Context) -> bool:
    """Asked whether a goal gives a value, a small model says yes. So it has to name the number."""
    goal = one_line(context.task.goal, 600)
    if claims.new_figures(goal, ""):
        return True
    grammar = r'start: "none" | /[0-9][0-9.:]{0,9}/'
    return context.client.ask(examples.NUMBER, goal, grammar=grammar) not in ("none", None)


def without_blanks(context: Context, name: str, text: str, sources: str) -> str:
    """A model heads a letter with lines such as [Your address], which nobody wants."""
    blanks = _blanks(name, text, f"{sources}{context.task.goal}")
    if not blanks or _wants_a_template(context):
        return text
    lines = [line for line in text.split("\n") if line.strip(" ,") not in blanks]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).lstrip("\n")


def _wants_a_template(context: Context) -> bool:
    return (
        context.client.classify(examples.TEMPLATE, one_line(context.task.goal, 600)) == "template"
    )


def _blanks(name: str, text: str, sources: str) -> list[str]:
    found = _BLANK.findall(text) if name.lower().endswith(_PROSE) else []
    return [blank for blank in dict.fromkeys(found) if blank not in sources]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", normalise(text)))


def _keys(name: str, text: str) -> set[str]:
    """Keys, sections, functions and classes."""
    if name.lower().endswith(_PROSE) or name.lower().endswith((".csv", ".tsv", ".html", ".htm")):
        return set()
    found = {"".join(groups) for groups in _KEY.findall(text)}
    return found if is_code(name) else found | set(_SETTING.findall(text))


def _undefined(code: str) -> set[str]:
    from pyflakes import checker, messages

    with suppress(SyntaxError, ValueError, RecursionError):
        found = checker.Checker(ast.parse(code), builtins=["__file__"]).messages
        return {one.message_args[0] for one in found if isinstance(one, messages.UndefinedName)}
    return set()
