"""An edit to text. The model writes the lines again, and code finds what has changed."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from difflib import ndiff

from onbelay.runtime.actions import Action
from onbelay.runtime.checks.agreement import Poll
from onbelay.runtime.checks.edits import Draft, Review
from onbelay.runtime.context import Context
from onbelay.runtime.intent.approach import EditKind
from onbelay.runtime.journal.state import Attempt, RunState
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.ranking import RankedFile
from onbelay.runtime.strategies.changes.calls import Change, Failed, Rewrite
from onbelay.runtime.strategies.changes.excerpt import Excerpt, places_for
from onbelay.runtime.strategies.changes.mending import mended, without_label
from onbelay.runtime.strategies.changes.testing import fault_in_trial
from onbelay.runtime.strategies.fences import fenced, in_a_fence, inside_of, written
from onbelay.runtime.strategies.steps import ToGeneralLoop, call, made, told
from onbelay.tools.documents.reading import SLIDES, WORD
from onbelay.tools.text.display import some
from onbelay.tools.text.words import plain_words, stems

MOST_TRIES = 3
_LEAST_UNNAMED = 2


@dataclass(frozen=True)
class _Attempt:
    reply: str
    """As the model wrote it."""
    draft: Draft

    @property
    def is_repaired(self) -> bool:
        return _lines(self.reply) != _lines(self.draft.new)


def rewritten(
    context: Context, run: RunState, file: RankedFile, kind: EditKind, sources: str
) -> Generator[Action, list[Attempt], Change]:
    """Raises Failed if no try passes the checks."""
    text = yield from text_of(context, file)
    places, most_whole = places_for(context.ranking, text), context.client.profile.rewritten_whole
    excerpt = Excerpt.around(file.name, text, places, most_whole, kind == "add")
    language = "python" if file.suffix == ".py" else ""
    before = told(context, "turn") + (prompts.REFERENCE.format(sources=sources) if sources else "")
    shown = {"name": file.name, "fenced": fenced(excerpt.text, language)}
    turns = [prompts.EDIT.format(sources=before, goal=context.task.goal, **shown)]

    def drafted(reply: str) -> _Attempt:
        reply = without_label(file.name, reply, excerpt.text)
        part = mended(context.task.goal, excerpt.text, reply, kind, file.is_code)
        return _Attempt(reply, Draft(file.name, excerpt.text, part, text, excerpt.replaced(part)))

    review, fault = Review(context, run, kind), None
    for attempt in range(MOST_TRIES):
        is_copied = fault == prompts.UNCHANGED and kind in ("remove", "change")
        reply = _without_a_line(context, file, excerpt.text) if is_copied else None
        reply = reply or written(
            *(context, prompts.EDIT_SYSTEM, turns, language, excerpt.text),
            sampled=attempt == MOST_TRIES - 1,
        )
        if reply is None:
            raise ToGeneralLoop
        first = drafted(reply)
        fault = review.fault(first.draft)
        if not fault and file.is_code:
            calls = Rewrite(file.name, text, first.draft.whole_new).calls()
            fault = yield from fault_in_trial(context, file.name, calls)
        if not fault:
            break
        # Sent back twice, a small model only repeats itself. So the last try starts afresh.
        turns = turns[:1] if attempt else [*turns, fenced(reply, language), fault]
    else:
        raise Failed(fault)

    # Code can be mended in many ways, so its evidence is its tests.
    poll = Poll[_Attempt]("low" if file.is_code else context.effort, _has_same_effect)
    poll.results.append(first)
    forms = [in_a_fence(context, language, excerpt.text, plan=p) for p in ("", prompts.EDIT_PLAN)]
    system = FewShot(context.system(prompts.EDIT_SYSTEM))
    for due in poll.rounds([*forms, replace(forms[1], seed=1)]):
        replies = context.client.attempts(system, turns[:1], due)
        drafts = map(drafted, filter(None, (inside_of(r, language, excerpt.text) for r in replies)))
        poll.results += [one for one in drafts if review.would_pass(one.draft)]
    # A small model errs by doing too much more often than by doing too little.
    likely = poll.majority if poll.majority[1:] else poll.results
    best = min((one.draft for one in likely), key=_lines_changed)
    narrower = None if file.is_code else _only_named_lines(context, best)
    new = excerpt.replaced(narrower) if narrower else best.whole_new
    gone = frozenset(plain_words(text)).difference(plain_words(new))
    doubt = poll.doubt("attempts")
    if not doubt and (narrower or any(one.is_repaired for one in poll.majority)):
        doubt = "Code repaired what the model wrote."
    return Change(Rewrite(file.name, text, new).calls(), doubt, gone)


def _only_named_lines(context: Context, draft: Draft) -> str | None:
    """Having changed the lines that the goal speaks of, a model may go on through the list."""
    old, new = (text.rstrip("\n").split("\n") for text in (draft.old, draft.new))
    if len(old) != len(new) or not context.dependencies.aids.checks:
        return None
    changed = [place for place in range(len(old)) if old[place] != new[place]]
    terms = context.ranking.line_terms(old)
    named = [place for place in changed if terms[place]]
    if not named or len(changed) - len(named) < _LEAST_UNNAMED:
        return None
    few, every = (some([old[n].strip() for n in places], 8) for places in (named, changed))
    question = prompts.PICK_LINES.format(goal=context.task.goal, few=few, every=every)
    if context.client.choose(question, ["B", "A"]) != "A":
        return None
    lines = (new[place] if place in named else line for place, line in enumerate(old))
    return "\n".join(lines) + draft.old[len(draft.old.rstrip("\n")) :]


def _lines_changed(draft: Draft) -> int:
    lines = ndiff(draft.old.splitlines(), draft.new.splitlines())
    return sum(line.startswith(("- ", "+ ")) for line in lines)


def _has_same_effect(one: _Attempt, other: _Attempt) -> bool:
    if _lines(one.draft.new) == _lines(one.draft.old):  # the spacing is all that is to change
        return one.draft.new == other.draft.new
    return _lines(one.draft.new) == _lines(other.draft.new)


def _lines(text: str) -> tuple[str, ...]:
    return tuple(line.rstrip() for line in text.split("\n") if line.strip())


def text_of(context: Context, file: RankedFile) -> Generator[Action, list[Attempt], str]:
    """The call shows the trace and the user's rules what was read."""
    markup = {"source": True} if file.suffix in (".html", ".htm") else {}
    for read in (yield from made(context, [call("read_file", path=file.name, **markup)])):
        if not (read.succeeded and read.outcome):
            raise Failed(read.text)
        text = context.ranking.text_of(file.name, source=True)
        if text is not None or read.outcome.complete:
            text = read.text if text is None else text
            return f"{text}\n" if file.suffix in (*WORD, *SLIDES) else text
    raise ToGeneralLoop


def _without_a_line(context: Context, file: RankedFile, text: str) -> str | None:
    """A small model copies a line that it should leave out. Asked about it alone, it does not."""
    lines = text.splitlines(keepends=True)
    scores = context.ranking.line_scores(lines)
    if not lines[1:] or scores.count(max(scores)) > 1:
        return None
    place = scores.index(max(scores))
    if not (file.terms - file.name_terms).intersection(stems(lines[place])):
        return None  # a heading, which only says what the file is
    question = prompts.ONE_LINE.format(line=lines[place].strip(), goal=context.task.goal)
    if context.client.choose(question, ["changed", "removed"]) != "removed":
        return None
    return "".join(lines[:place] + lines[place + 1 :])
