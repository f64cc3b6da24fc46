"""The few facts about a workspace that keep a model from guessing names."""

from collections.abc import Callable, Sequence
from functools import cached_property

from onbelay.runtime.profile import Profile
from onbelay.runtime.prompt.folder.candidates import (
    LARGEST_OPENED,
    Scan,
    by_content,
    by_relevance,
    scan_files,
)
from onbelay.tools.calling.budget import Budget
from onbelay.tools.disk.stamps import stamp
from onbelay.tools.documents.cache import Converter
from onbelay.tools.documents.reading import DOCUMENTS, PICTURES
from onbelay.tools.executor import Toolbox
from onbelay.tools.files.hidden import is_hidden
from onbelay.tools.files.paths import Paths
from onbelay.tools.tables.converting.cache import Cache
from onbelay.tools.tables.schema.catalogue import Catalogue, is_data
from onbelay.tools.tables.schema.outline import MOST_TABLES, Line, outline
from onbelay.tools.workspace import Workspace

MOST_NAMES = 200
MOST_OPENED_BYTES = 3_000_000
MOST_CONVERTED = 12
_OUTLINE_TOKENS = 1500


class Overview:
    def __init__(
        self,
        box: Toolbox,
        goal: str,
        count: Callable[[str], int],
        files: Sequence[str] | None,
        named: Sequence[str],
        converter: Converter,
        workspace: Workspace | None,
        seeks_a_file_to_edit: bool,
        profile: Profile,
    ) -> None:
        """`files` are those that there were when the run began, if they were few.

        Without a workspace, no file is opened for its words.
        """
        self._box, self._goal, self._count = box, goal, count
        self.profile = profile
        now, is_few = first_files(box.paths) if files != () else ([], True)
        self.files, self.complete = (now, is_few) if files is None else (list(files), True)
        # A file that the goal names counts, also if it is hidden or .gitignore lists it.
        listed, hidden = set(self.files), filter(is_hidden, now if files else ())
        more = (name for name in dict.fromkeys([*named, *hidden]) if name not in listed)
        self.files += (name for name in more if box.paths.at(name).is_file())
        self._named, self._converter, self._workspace = named, converter, workspace
        self.seeks_a_file_to_edit = seeks_a_file_to_edit

    @cached_property
    def by_name(self) -> list[str]:
        """The files, by what their names share with the goal."""
        return by_relevance(self.files, self._goal)

    @cached_property
    def likeliest(self) -> list[str]:
        """The files in the order in which they are opened. If all of them are, names decide it."""
        if self._are_few():
            return self.by_name
        ranked = by_content(self.by_name, self._goal, self.scan)
        named = set(self._named)
        return sorted(ranked, key=lambda name: name not in named)

    @cached_property
    def scan(self) -> Scan:
        if self._workspace is None:
            return Scan()
        check, to_edit = self._converter.check, self.seeks_a_file_to_edit
        return scan_files(self.by_name, self._goal, self._workspace, check, to_edit)

    def _are_few(self) -> bool:
        if not self.complete or sum(map(is_data, self.files)) > MOST_TABLES:
            return False
        opened = (name for name in self.files if not name.lower().endswith(PICTURES))
        sizes = (at[1] for name in opened if (at := stamp(self._box.paths.at(name))))
        return (
            sum(size for size in sizes if size <= LARGEST_OPENED) <= MOST_OPENED_BYTES
            and sum(name.lower().endswith(DOCUMENTS) for name in self.files) <= MOST_CONVERTED
        )

    @cached_property
    def tables(self) -> list[Line]:
        """A line for each of the tables that matter most."""
        box = self._box
        if not any("table" in tool.needs and not box.refusal(tool) for tool in box.tools.values()):
            return []
        cache = Cache(box.state, self._converter, box.policy.redact_secrets)
        scale = self.profile.scale
        budget = Budget(scale(_OUTLINE_TOKENS), self._count)
        return outline(self.catalogue, cache, budget, self._goal, self._named, scale(MOST_TABLES))

    @cached_property
    def catalogue(self) -> Catalogue:
        at = self._box.paths.at
        # Few files are those of the run's start, and some may have gone.
        left = [name for name in self.likeliest if not self.complete or at(name).is_file()]
        return Catalogue(at, left, self._converter)


def first_files(paths: Paths) -> tuple[list[str], bool]:
    """All that `.gitignore` does not list, nearest first, and whether they are few."""
    entries = paths.entries(ignoring=True)
    files = [name for name, entry in entries if entry.is_file() and name.isprintable()]
    return files, len(files) <= MOST_NAMES
