"""Converted documents, kept in the state folder so that a file is converted once."""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onbelay.tools.disk import caches
from onbelay.tools.disk.work_folder import work_folder
from onbelay.tools.documents import ocr
from onbelay.tools.documents.reading import Document, is_converted, read_document
from onbelay.tools.errors import ToolError

LARGEST = 500_000_000
_QUIET_SECONDS = 1.0


@dataclass(frozen=True)
class Converter:
    state: Path | None = None
    """Without one, nothing is kept."""
    progress: Callable[[str, int, int], None] = lambda name, done, total: None
    """Hears of a conversion that takes long, with the parts that are done."""
    check: Callable[[], None] = lambda: None

    def document(self, path: Path, name: str, load: Callable[[], bytes]) -> Document:
        """`load` gives the file's bytes, if they are needed."""
        if self.state is None or not is_converted(name):
            return self._convert(name, load())
        version = caches.describe_version([path])
        place = caches.locate_entry(self.state / "documents", (path, ocr.is_installed()), version)
        with suppress(OSError, ValueError, TypeError):
            return Document(**json.loads((place / "content").read_bytes()))
        try:
            document = self._convert(name, load())
        except ToolError:
            shutil.rmtree(place, ignore_errors=True)
            raise
        with suppress(OSError), work_folder(self.state) as scratch:
            (draft := scratch / "document").mkdir()
            (draft / "content").write_text(json.dumps(vars(document)), "ascii")
            if caches.describe_version([path]) == version:
                caches.store_entry(draft, place, version, LARGEST)
        return document

    def _convert(self, name: str, data: bytes) -> Document:
        started = time.monotonic()

        def report(done: int, total: int) -> None:
            self.check()
            if total and time.monotonic() - started > _QUIET_SECONDS:
                self.progress(name, done, total)

        return read_document(name, data, report=report)
