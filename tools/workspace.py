"""The workspace as one call sees it: reads are checked, and writes are only staged."""

import hashlib
import os
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from onbelay.tools.access.permissions import lineage
from onbelay.tools.access.redaction import Redaction
from onbelay.tools.calling.arguments import Provided
from onbelay.tools.changes.change_set import Change, ChangeSet, Entry, retarget_link
from onbelay.tools.changes.changed_rows import ChangedRows
from onbelay.tools.changes.seen_files import SeenFiles
from onbelay.tools.disk.stamps import Stamp, stamp
from onbelay.tools.documents.cache import Converter
from onbelay.tools.documents.reading import LARGEST_READ, Document, read_document
from onbelay.tools.errors import ToolError
from onbelay.tools.files.hidden import KINDS, LITTER
from onbelay.tools.files.ignored import IGNORE_FILE
from onbelay.tools.files.paths import Paths, matcher
from onbelay.tools.text.decoding import decode
from onbelay.tools.text.display import plural, some, writable
from onbelay.tools.text.file_form import encode_like

_MOST_COUNTED = 20_000
_WHY_LEFT_OUT = {
    "protected": "protected",
    "hidden": "hidden",
    "trash": "in the trash",
    "ignored": "that .gitignore lists",
}
_MAC_DATALESS, _WINDOWS_REMOTE = 0x40000000, 0x441000  # the content is still in the cloud
StrPath = str | os.PathLike[str]


def in_cloud(status: os.stat_result) -> bool:
    return bool(
        getattr(status, "st_flags", 0) & _MAC_DATALESS
        or getattr(status, "st_file_attributes", 0) & _WINDOWS_REMOTE
    )


class Workspace(Provided):
    """Give a tool a `workspace: Workspace` parameter to get one.

    Paths are relative to the root and cannot leave it. Changes reach the disk only after the
    tool has returned and they are approved, and `undo` can take them back.
    """

    stages_changes = True

    def __init__(
        self,
        paths: Paths,
        redaction: Redaction,
        converter: Converter,
        seen: SeenFiles | None = None,
    ) -> None:
        self.paths, self.blobs = paths, paths.draft.blobs
        self.redaction, self.converter = redaction, converter
        self._seen = seen or SeenFiles(paths.at)
        self._staged: dict[str, Change] = {}
        self.digests: dict[str, str] = {}
        """Of the files that the call has read."""
        self.replaced: set[str] = set()
        """The files that it wrote whole, and did not read."""
        self.consulted: dict[str, Stamp] = {}
        """What the call's result depends on."""
        self.shown: list[tuple[str, int | None, int]] = []
        """The files in the call's result: name, page (None for an extract) and pages."""
        self.exposed: set[str] = set()
        """The files that it could read with their secrets in them."""
        self.skipped: list[str] = []
        """What a walk could not look into, and why."""
        self.concerns: list[str] = []
        """What its changes would lose, for which the run asks first."""
        self.notes: list[str] = []
        """Sentences about its changes, which the question and the answer both give."""
        self.changed_rows: list[ChangedRows] = []
        """What its edits did to tables. These are shown in place of a diff."""
        self.passed_over: dict[str, str] = {}
        """What a walk left out, as `protected`, `hidden`, `cache`, `trash` or `ignored`."""

    def read_bytes(self, path: StrPath) -> bytes:
        name = self.paths.resolve(path)
        after = self._staged[name].after if name in self._staged else None
        if after and after.kind == "file" and self.blobs.path(after.content).is_file():
            return self.blobs.path(after.content).read_bytes()
        file = self.paths.at(self.existing_file(path))
        if file.stat().st_size > LARGEST_READ:
            raise ToolError(
                "too_large",
                f"{name} is over {LARGEST_READ // 10**6} MB, the limit for reading a file whole.",
                "Use query_database or code on it.",
            )
        try:
            data = file.read_bytes()
        except OSError as error:
            raise ToolError(
                "unreadable", f"{name} is locked or unreadable ({error.strerror})."
            ) from None
        self.digests.setdefault(name, hashlib.sha256(data).hexdigest())
        return data

    def read_text(self, path: StrPath) -> str:
        """A text file's content, in whatever encoding it was saved."""
        text = decode(os.fspath(path), self.read_bytes(path))[0]
        self.exposed.add(name := self.paths.resolve(path))
        self.redaction.learn(name, text)
        return text

    def write_text(self, path: StrPath, text: str) -> None:
        """A file that exists keeps its encoding, its byte order mark and its line ends."""
        name, old = self.paths.resolve(path), b""
        with suppress(OSError):
            if (file := self.paths.at(name)).is_file() and file.stat().st_size <= LARGEST_READ:
                old = file.read_bytes()
        self.write_bytes(path, encode_like(name, old, writable(text)))

    def write_bytes(self, path: StrPath, data: bytes) -> None:
        name = self.paths.resolve(path)
        before = self._entry_before(name)
        if before and before.kind != "file":
            raise ToolError("not_a_file", f"{name} is not a file.", "Give a file's path.")
        if before and not before.mode & stat.S_IWUSR:
            raise ToolError("read_only", f"{name} is marked read-only.")
        if before and self.digests.get(name, before.content) != before.content:
            raise ToolError("conflict", f"{name} changed while it was being read.", "Try again.")
        if before and name not in self.digests:
            self._seen.check_overwrite(name, before.content)
            self.replaced.add(name)
        self._make_parents(name)
        entry = self._entry_now(name) if name in self._staged else before
        entry = entry if entry and entry.kind == "file" else before or Entry(kind="file")
        self.stage(name, before, entry.holding(self.blobs.keep_bytes(data), len(data)))

    def move(self, source: StrPath, target: StrPath) -> None:
        """Move or rename a file. The target must not exist."""
        old = self.paths.resolve(source, follow=False)
        new = self.paths.resolve(target, follow=False)
        self._check_removable(old, read=self._seen.knows_content(old))
        self.move_all({old: new})

    def delete(self, path: StrPath) -> None:
        """Delete a file."""
        name = self.paths.resolve(path, follow=False)
        self._check_removable(name, read=True)
        self.stage(name, self._entry_before(name), None)

    def glob(self, pattern: str, *, ignoring: bool = False) -> list[str]:
        """The files that a path, folder or shell pattern stands for.

        A pattern without a folder that matches nothing at the top is tried at every depth. With
        `ignoring`, what `.gitignore` lists is left out, unless nothing else is there. As in a
        shell, a hidden name is matched only by a part of the pattern that starts with a dot.
        """
        if ignoring:
            if names := self._glob(pattern, True):
                return names
            self.passed_over.clear()
        return self._glob(pattern, False)

    def _glob(self, pattern: str, ignoring: bool) -> list[str]:
        plain = self.paths.resolve(pattern or ".", follow=False)
        if self.paths.exists(plain):
            name = self.paths.resolve(plain)
            return list(self.walk(name, ignoring)) if self.paths.at(name).is_dir() else [plain]
        # A real folder stands for itself, also if it is called [id].
        real = [step for step in lineage(plain)[:-1] if self.paths.at(step).is_dir()]
        start = real[-1] if real else "."
        inside = f"{start}/" if real else ""
        rest, names = plain.removeprefix(inside), list(self.walk(start, ignoring))
        names += self._match_hidden(rest.split("/"), ignoring)
        fits, fits_below = matcher(rest), matcher(f"**/{plain}")
        return [name for name in names if fits(name.removeprefix(inside))] or [
            name for name in names if set(plain) & set("*?") and fits_below(name)
        ]

    def _match_hidden(self, parts: list[str], ignoring: bool) -> Iterator[str]:
        """The files in what the walk has passed over, where a part of a pattern names that."""
        dotted = [matcher(part) for part in parts if part.startswith(".")]

        def is_named(name: str, why: str) -> bool:
            base = name.rpartition("/")[2]
            by_wildcard = why == "hidden" and any(fits(base) for fits in dotted)
            return why in KINDS and (base in parts or by_wildcard)

        while named := [name for name, why in self.passed_over.items() if is_named(name, why)]:
            for name in named:
                del self.passed_over[name]
                if self.paths.at(name).is_file():
                    yield name
                elif not self.paths.draft.is_link(name):
                    yield from self.walk(name, ignoring)

    def closest(self, path: StrPath) -> str:
        """A hint for a `ToolError` that names the files most like a missing one."""
        return self.paths.closest(os.fspath(path))

    # The rest is for built-in tools and the executor.

    @cached_property
    def files_by_suffix(self) -> Mapping[str, list[str]]:
        """Worked out once, as a batch asks for each of its calls."""
        files = defaultdict(list)
        for name in self.paths.files():
            files[os.path.splitext(name)[1]].append(name)  # noqa: PTH122  (much quicker)
        return files

    def document(self, path: str, source: bool = False) -> Document:
        """With its secrets hidden. All paging, searching and counting starts from this."""
        if source or self.paths.resolve(path) in self._staged:
            document = read_document(path, self.read_bytes(path), source)
        else:
            file = self.paths.at(self.existing_file(path))
            document = self.converter.document(file, path, lambda: self.read_bytes(path))
        text = self.redaction.source(path, document.text)
        return document if text == document.text else replace(document, text=text, verbatim=False)

    def move_all(self, pairs: Mapping[str, str]) -> None:
        """Files, links and their folders, by their real names. Links keep their targets."""
        for old, new in pairs.items():
            entry = self._require_entry(old, read=self._seen.knows_content(old))
            if entry.kind == "special":
                raise ToolError("not_a_file", f"{old} is a pipe, socket or device.")
            if old == new:
                continue
            taken = self._entry_now(new, read=False)
            earlier = self.paths.draft.change_of(new)
            # Where case is ignored, the file on disk has the name until the draft is applied.
            is_respelled = earlier and earlier.path != new and not taken
            if is_respelled or (taken and not taken.kind == entry.kind == "folder"):
                raise ToolError(
                    "exists",
                    f"{old} would overwrite another file at {new}, so nothing was moved.",
                    "Give it another name or folder.",
                )
            self._make_parents(new)
            self.stage(old, self._staged[old].before if old in self._staged else entry, None)
            if not taken:
                moved = retarget_link(entry, self.paths.root, old, new, pairs)
                self.stage(new, self._entry_before(new), moved)

    def copy(self, old: str, new: str) -> None:
        """A file, by its real name. The target must not exist."""
        entry = self._require_entry(old)
        if self._entry_now(new, read=False):
            raise ToolError("exists", f"{new} exists, so nothing was copied.", "Use another name.")
        if self.blobs.keep_bytes(self.read_bytes(old)) != entry.content:
            raise ToolError("conflict", f"{old} changed while it was being read.", "Try again.")
        self._make_parents(new)
        self.stage(new, self._entry_before(new), entry.as_copy())

    def left_out(self) -> list[str]:
        """A note on how many files the walks passed over, if any."""
        counts: Counter[str] = Counter()
        for name, why in self.passed_over.items():
            place = name.rpartition("/")[2]
            kind = _WHY_LEFT_OUT.get(why) or ("of caches" if place in LITTER else f"in {place}/")
            inside = self._list_all_files(name)
            room = max(_MOST_COUNTED - counts[kind], 0)
            counts[kind] += (
                sum(1 for _ in islice(inside, room)) if self.paths.at(name).is_dir() else 1
            )
        parts = [
            f"{'at least ' if n >= _MOST_COUNTED else ''}{n} {kind}"
            for kind, n in counts.items()
            if n
        ]
        return [f"{plural(counts.total(), 'file')} left out: {some(parts)}."] if parts else []

    def existing_file(self, path: StrPath) -> str:
        """The real name of a file whose content is at hand, or an error that says why not."""
        name = self.paths.resolve(path)
        file = self.paths.at(name)
        self.consult(name)
        if file.is_dir():
            raise ToolError("not_a_file", f"{name} is a folder.", "Use list_files.")
        stub = os.path.lexists(file.with_name(f".{file.name}.icloud")) or file.suffix == ".icloud"
        if stub or (file.exists() and in_cloud(file.stat())):
            raise ToolError("unreadable", f"{name} is a cloud placeholder. Download it first.")
        if not file.exists():
            raise ToolError("not_found", f"There is no file {name}.", self.closest(name))
        if not file.is_file():
            raise ToolError("not_a_file", f"{name} is a pipe, socket or device.")
        return name

    def consult(self, name: str) -> None:
        if name not in self.consulted:
            self.consulted[name] = stamp(self.paths.locate(name))

    def make_folder(self, name: str) -> None:
        for folder in lineage(name):
            entry = self._entry_now(folder)
            if entry is None:
                self.stage(folder, self._entry_before(folder), Entry(kind="folder"))
            elif entry.kind != "folder":
                raise ToolError("exists", f"{folder} is a file, not a folder.", "Use another path.")

    def stage(self, name: str, before: Entry | None, after: Entry | None) -> None:
        if writable(name) != name:  # the journal could not record it
            raise ToolError("bad_path", f"The name {name!a} is not valid text. Rename it by hand.")
        self.paths.expect_change(name)
        self._staged[name] = Change(path=name, before=before, after=after)

    def discard(self) -> None:
        self._staged.clear()

    def change_set(self) -> ChangeSet:
        return ChangeSet.of(self.paths.root, self._staged.values())

    def walk(self, folder: str, ignoring: bool = False, naming: str = "") -> Iterator[str]:
        """The files in a folder, with the hidden ones that the goal or `naming` names."""

        def note(name: str, why: str) -> None:
            if why == "unreadable":
                self.skipped.append(f"{name} is an unreadable folder.")
            elif why != "outside":
                self.passed_over[name] = why
            if name.endswith(IGNORE_FILE):
                self.consult(name)

        self.consult(folder)
        naming = f"{self.paths.goal}\n{naming}"
        for name, entry in self.paths.entries(folder, note, ignoring=ignoring, naming=naming):
            if entry.is_dir(follow_symlinks=False):
                self.consult(name)
            elif entry.is_file():
                yield name

    def _list_all_files(self, folder: str) -> Iterator[str]:
        """Protected and hidden ones too, so they are only to be counted."""
        folders = [folder]
        while folders:
            with suppress(OSError):
                for base, entry in self.paths.draft.listing(parent := folders.pop()).items():
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(f"{parent}/{base}")
                    elif not entry.is_dir():
                        yield base

    def _entry_before(self, name: str) -> Entry | None:
        return self._staged[name].before if name in self._staged else self.paths.draft.entry(name)

    def _entry_now(self, name: str, read: bool = True) -> Entry | None:
        if name in self._staged:
            return self._staged[name].after
        return self.paths.draft.entry(name, read)

    def _require_entry(self, name: str, read: bool = True) -> Entry:
        if (entry := self._entry_now(name, read)) is None:
            raise ToolError("not_found", f"There is no file {name}.", self.closest(name))
        return entry

    def _check_removable(self, name: str, read: bool) -> None:
        entry = self._require_entry(name, read)
        if entry.kind not in ("file", "link"):
            raise ToolError("not_a_file", f"{name} is not a file.", "Give a file's path.")
        self.stage(name, self._staged[name].before if name in self._staged else entry, entry)

    def _make_parents(self, name: str) -> None:
        if parent := name.rpartition("/")[0]:
            self.make_folder(parent)
