"""Scanning many files quickly for some words, to choose which to read in full."""

import math
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache

from onbelay.tools.disk.stamps import stamp_of
from onbelay.tools.documents.reading import DOCUMENTS, PICTURES
from onbelay.tools.errors import ToolError
from onbelay.tools.files.long_text import LARGE
from onbelay.tools.files.rough_text import PACKAGES
from onbelay.tools.text.words import normalise
from onbelay.tools.workspace import Workspace, in_cloud

_NOT_PLAIN = (*DOCUMENTS, *PICTURES, *PACKAGES, ".doc", ".icloud")


def scan_for_words(
    names: Iterable[str], words: Collection[str], workspace: Workspace, check: Callable[[], None]
) -> tuple[dict[str, frozenset[str]], list[str]]:
    """The words that stand anywhere in each text or its name, and the files that need a reader."""
    held, unknown = {}, []
    for name in names:
        check()
        path = workspace.paths.locate(name)
        try:
            status = os.stat(path)  # noqa: PTH116  (a Path costs as much again)
            if status.st_size > LARGE or name.lower().endswith(_NOT_PLAIN) or in_cloud(status):
                unknown.append(name)
                continue
            workspace.consulted.setdefault(name, stamp_of(status))
            text = f"{normalise(name)} {workspace.paths.rough_texts.read(path, status)}"
            held[name] = _intern_set(*[word for word in words if word in text])
        except OSError:
            unknown.append(name)
        except ToolError as error:
            workspace.skipped.append(error.message.replace(path, name))
    return held, unknown


def weights_of(held: Mapping[str, frozenset[str]]) -> dict[str, float]:
    """For each file, by the words that it has. One weighs more the fewer files have it."""
    groups, spread = Counter(held.values()), Counter[str]()
    for terms, count in groups.items():
        spread.update(dict.fromkeys(terms, count))
    weights = {
        terms: math.fsum(math.log(1 + len(held) / spread[term]) for term in terms)
        for terms in groups
    }
    return {name: weights[terms] for name, terms in held.items()}


@lru_cache(1000)
def _intern_set(*words: str) -> frozenset[str]:
    """Many files have the same words, and share one set."""
    return frozenset(words)
