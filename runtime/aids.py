"""The mechanisms that help a weak model. Each can be switched off, to measure what it adds."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from onbelay.tools.errors import SetupError

Effort = Literal["low", "normal", "high"]
"""How many attempts a result gets. Only one that several agree on can be `checked`."""


def checked_effort(effort: str) -> Effort:
    known: tuple[Effort, ...] = get_args(Effort)
    if effort not in known:
        raise SetupError(f"There is no effort {effort!r}. There are: {', '.join(known)}.")
    return known[known.index(effort)]


@dataclass(frozen=True, kw_only=True)
class Aids:
    """The grammar, the Grant and all that keeps files safe are no aids: they are always on."""

    overview: bool = True
    """The general loop's prompt names the files and the tables' columns."""
    narrowing: bool = True
    """The Intent narrows the tools, and a step's grammar holds only names that exist."""
    first_look: bool = True
    """A job goes to its strategies, each with a short prompt, before the general loop."""
    checks: bool = True
    """Figures, names and claims that no result supports are sent back, as is an unfit tool."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, on in vars(self).items() if on)

    @classmethod
    def without(cls, names: Iterable[str] | None) -> "Aids":
        off = dict.fromkeys(names or (), False)
        if unknown := off.keys() - cls().names:
            raise SetupError(
                f"There is no aid {min(unknown)}. There are: {', '.join(cls().names)}."
            )
        return cls(**off)
