"""What every strategy does with its prompt: propose, verify, vote, and send back."""

import operator
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Generic, TypeVar

from onbelay.runtime.actions import MOST_CALLS, calling, calls_of
from onbelay.runtime.aids import Effort
from onbelay.runtime.checks.faults import ONE_ATTEMPT, ONE_WAY, Concern, Rejection
from onbelay.runtime.context import Context
from onbelay.runtime.journal.state import Attempt
from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.examples import FewShot
from onbelay.runtime.prompt.forms import Form
from onbelay.runtime.strategies.steps import Failed, Unclear, Work

T = TypeVar("T")
_ROUNDS: dict[Effort, tuple[int, ...]] = {"low": (1,), "normal": (2, 3), "high": (3, 5)}
"""How many attempts there are after the first round, and after one that breaks a tie."""
_AGREED_SHARE = 0.8


@dataclass(frozen=True)
class Candidate(Generic[T]):
    """What a reply came to, once it has passed its checks."""

    value: T
    concerns: Sequence[Concern] = ()
    reply: str = ""
    form: Form = field(default=Form(0))


@dataclass(frozen=True)
class _Rejected:
    fault: str
    reply: str
    form: Form


Verify = Callable[[str], Candidate[T] | Work[Candidate[T]]]
"""Reads a reply and checks it, with calls if it needs them. It raises Rejection."""


@dataclass
class Vote(Generic[T]):
    agree: Callable[[T, T], bool]
    candidates: list[Candidate[T]] = field(default_factory=list)

    def supporters(self, one: Candidate[T]) -> list[Candidate[T]]:
        return [c for c in self.candidates if c is one or self.agree(one.value, c.value)]

    @property
    def best(self) -> Candidate[T]:
        """By votes, and then by fewest concerns. In a tie, the earliest."""
        return min(self.candidates, key=lambda c: (-len(self.supporters(c)), len(c.concerns)))

    @property
    def value(self) -> T:
        return self.best.value

    @property
    def concerns(self) -> list[str]:
        return [concern.text for concern in self.best.concerns]

    def doubts(self, what: str = "attempts") -> list[str]:
        """Why the result is not checked. Two against one settles a vote, but is no evidence."""
        made, alike = len(self.candidates), len(supporters := self.supporters(self.best))
        if alike >= max(2, _AGREED_SHARE * made):
            ways = {(one.form.prompt, one.form.pattern, one.form.grammar) for one in supporters}
            return self.concerns if len(ways) > 1 else [*self.concerns, ONE_WAY]
        if made == 1:
            return [*self.concerns, ONE_ATTEMPT]
        if alike == 1:
            return [*self.concerns, f"The {made} {what} differed, and this is one of them."]
        return [*self.concerns, f"Only {alike} of {made} {what} gave this result."]


def propose(
    context: Context,
    prompt: FewShot | str,
    question: str,
    forms: Sequence[Form],
    verify: Verify[T],
    agree: Callable[[T, T], bool] = operator.eq,
    retries: int = 1,
    needs_first: bool = False,
) -> Work[Vote[T]]:
    """Have the model answer a question, until the checks pass and the attempts agree.

    Args:
        prompt: A system message, or one with examples.
        forms: The grammar of each attempt. They differ, so that the attempts can err differently.
            With only one, there is one attempt.
        retries: How often the model may try again if no attempt passes.
        needs_first: Whether the others count only if the first attempt passes.

    Raises:
        Failed: No attempt passed. The message is the first attempt's fault, or the last retry's.
        Unclear: The result has a concern that only the user can settle.
    """
    usual = FewShot(prompt) if isinstance(prompt, str) else prompt
    vote, rejected = Vote(agree), list[_Rejected]()
    # The same question in the same form would only get the same reply, which confirms nothing.
    forms = list(dict.fromkeys(replace(f, question=f.question or question) for f in forms))

    def attempt(due: Sequence[Form], *after: str) -> Work[list[Candidate[T]]]:
        replies = []
        for (own, asked), alike in groupby(due, lambda form: (form.prompt, form.question)):
            own, group = own or usual, list(alike)
            own = replace(own, system=context.system(own.system))
            replies += context.client.attempts(own, [asked, *after], group, group[0] is forms[0])
        outcomes = yield from _run_together(list(map(partial(_verify, verify), replies, due)))
        rejected[:] = [one for one in outcomes if isinstance(one, _Rejected)]
        if needs_first and not vote.candidates and isinstance(outcomes[0], _Rejected):
            return []
        return [one for one in outcomes if isinstance(one, Candidate)]

    for due in _rounds(context.effort if forms[1:] else "low", forms, vote):
        vote.candidates += yield from attempt(due)
    for retry in range(retries):
        if vote.candidates:
            break
        # Sent back twice, a small model only repeats itself. So every other retry starts afresh.
        if retry % 2 or not (last := next((one for one in rejected if one.reply), None)):
            vote.candidates = yield from attempt([replace(forms[0], seed=retry + 1)])
        else:
            vote.candidates = yield from attempt([last.form], last.reply.rstrip(), last.fault)
    if not vote.candidates:
        raise Failed(rejected[0].fault)
    while hint := " ".join(concern.hint for concern in vote.best.concerns).strip():
        again = yield from attempt([vote.best.form], vote.best.reply.rstrip(), hint)
        if not again or len(again[0].concerns) >= len(vote.best.concerns):
            break
        vote.candidates = again
    for concern in vote.best.concerns:
        if concern.is_a_question:
            raise Unclear(concern.text, concern.choices)
    return vote


def _rounds(effort: Effort, forms: Sequence[Form], vote: Vote[T]) -> Iterator[list[Form]]:
    """The forms to decode together. After the last form, the second and the first are sampled."""
    made = 0
    for end in _ROUNDS[effort]:
        if made and (not vote.candidates or len(vote.supporters(vote.best)) == made):
            return
        sampled = (replace(forms[seed % 2], seed=seed) for seed in range(1, end - len(forms) + 1))
        yield [*forms, *sampled][made:end]
        made = end


def _verify(verify: Verify[T], reply: str | None, form: Form) -> Work[Candidate[T] | _Rejected]:
    if reply is None:
        return _Rejected(prompts.CUT, "", form)
    try:
        found = verify(reply)
        found = (yield from found) if isinstance(found, Generator) else found
    except Rejection as rejection:
        return _Rejected(str(rejection), reply, form)
    return replace(found, reply=reply, form=form)


def _run_together(works: Sequence[Work[T]]) -> Work[list[T]]:
    """Their calls share steps, so that more attempts do not use up the run's step limit."""
    results: dict[int, T] = {}
    waiting: dict[int, list[Attempt] | None] = dict.fromkeys(range(len(works)))
    while waiting:
        wanted = {}
        for index, attempts in waiting.items():
            try:
                work = works[index]
                wanted[index] = calls_of(next(work) if attempts is None else work.send(attempts))
            except StopIteration as finished:
                results[index] = finished.value
        calls = list({repr(one): one for own in wanted.values() for one in own}.values())
        made: list[Attempt] = []
        for start in range(0, len(calls), MOST_CALLS):
            made += yield calling(calls[start : start + MOST_CALLS])
        waiting = {i: [made[calls.index(one)] for one in own] for i, own in wanted.items()}
    return [results[index] for index in range(len(works))]
