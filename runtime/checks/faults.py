"""What a check can say of a proposal. It never changes one."""

from dataclasses import dataclass

ONE_ATTEMPT = "No second attempt confirmed it."
ONE_WAY = "The attempts that agree were made in the same way."


class Rejection(Exception):
    """The proposal cannot be used. The message is for the model."""


@dataclass(frozen=True)
class Concern:
    """The proposal may be right, but it is not `checked`, and the user is told why."""

    text: str
    hint: str = ""
    """If there is one, the model is first sent back with it, and may stand by its reply."""
    is_a_question: bool = False
    """Whether the run asks the user this, in place of showing the proposal."""
    choices: tuple[str, ...] = ()
