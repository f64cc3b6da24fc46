"""The mechanisms that help a weak model. Each can be switched off, to measure what it adds."""

from collections.abc import Iterable
from dataclasses import dataclass

from onbelay.tools.errors import SetupError


@dataclass(frozen=True, kw_only=True)
class Aids:
    """The action grammar and all that keeps files safe are no aids: they are always on."""

    overview: bool = True
    """The first prompt names the files, the tables' columns, and the dates that the goal means."""
    narrowing: bool = True
    """The prompt and each step's grammar hold only the tools and names that can help now."""
    first_look: bool = True
    """Steps that need no choice of tool are taken by a rule, or by a short prompt for that job."""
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
