"""The part of a workspace that a run is restricted to."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

from onbelay.tools.access.permissions import lineage

# Elsewhere, a name that is typed in another case is usually the same file.
_fold = str if sys.platform == "linux" else str.casefold


class Reach:
    """The given files and folders, the folders above them, and whatever the run makes."""

    def __init__(self, root: Path, names: Iterable[str]) -> None:
        self._root, self._whole = root, set(map(_fold, names))
        self._entries = {step for name in self._whole for step in lineage(name)}

    def has(self, name: str) -> bool:
        steps = lineage(_fold(name))
        is_given = steps[-1] in self._entries or not self._whole.isdisjoint([".", *steps])
        return is_given or not os.path.lexists(self._root / name)

    def keep(self, name: str) -> bool:
        """For what the run makes, which will exist later. Says whether more is now in reach."""
        hidden = not all(map(self.has, lineage(name)))
        self._entries.update(lineage(_fold(name)))
        return hidden
