"""Which changes apply without asking. It knows no language, and sees no file's content."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["create", "copy", "edit", "move", "delete"]


@dataclass(frozen=True)
class Grant:
    edits: bool = False
    creates: bool = False
    organises: bool = False
    only: frozenset[str] = frozenset()
    """If there are any, the only files that may be edited. Paths are in lower case."""
    spared: frozenset[str] = frozenset()
    """Files that may not be edited."""

    def covers(self, kind: Kind, path: str) -> bool:
        match kind:
            case "create":
                return self.creates
            case "copy":
                return self.creates or self.organises
            case "move":
                return self.organises
            case "edit":
                named = path.casefold() in self.only or not self.only
                return self.edits and named and path.casefold() not in self.spared
        return False
