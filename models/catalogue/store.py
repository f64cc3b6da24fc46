"""The folder of downloaded models, and getting from a model's name to its file."""

import difflib
import logging
import os
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from onbelay.models.catalogue.entries import CATALOGUE, EMBEDDERS, Recipe
from onbelay.models.catalogue.found import find, found_models
from onbelay.models.catalogue.installation import BUNDLED, bundled_models, why_offline
from onbelay.models.errors import ModelError
from onbelay.models.shards import is_whole, shard_names, shards

_HUB_FILE = re.compile(r"(\w[\w.-]*/\w[\w.-]*):((?:\w[\w.+-]*/)*\w[\w.+-]*\.gguf)", re.IGNORECASE)


@dataclass(frozen=True)
class Reporter:
    """Where a download says what it does. By default that is the `onbelay` logger."""

    say: Callable[[str], None] = logging.getLogger("onbelay").warning
    progress: Callable[[str, int, int], None] = lambda label, done, total: None


@dataclass(frozen=True)
class _Source:
    path: Path
    repository: str
    file: str
    recipe: Recipe | None = None

    @property
    def partial(self) -> Path:
        return self.path.with_name(self.path.name + ".partial")


def models_folder() -> Path:
    from platformdirs import user_cache_path

    chosen = os.environ.get("ONBELAY_MODELS")
    return Path(chosen).expanduser() if chosen else user_cache_path("onbelay", False) / "models"


def locate(name: str) -> Path:
    """Where a model's file is, or will be once it is pulled."""
    if source := _source(name):
        if is_whole(source.path):
            return source.path
        bundled = BUNDLED / "models" / source.path.relative_to(models_folder())
        if bundled.exists():
            return bundled
        return (source.file and find(f"{source.repository}:{source.file}")) or source.path
    if name in bundled_models():
        return BUNDLED / "models" / f"{name}.gguf"
    path = Path(name).expanduser()
    if os.path.isfile(path):  # noqa: PTH113  (which takes a name that is too long)
        if missing := [shard.name for shard in shards(path) if not shard.exists()]:
            raise ModelError(f"{name} is split into files, and {missing[0]} is not beside it.")
        return shards(path)[0]
    if elsewhere := find(name):
        return elsewhere
    if os.path.isdir(path):  # noqa: PTH112
        raise ModelError(f"{name} is a folder. Give the path of a .gguf file.")
    if name.startswith("openai:"):
        raise ModelError(f"{name} runs on a server, and has no file here.")
    named = name.startswith(("ollama:", "lmstudio:"))
    if not named and (path.suffix.lower() == ".gguf" or len(path.parts) > 1):
        raise ModelError(
            f"There is no model file at {name}. Check the path, or name a hub file as "
            "owner/repo:file.gguf."
        )
    close = difflib.get_close_matches(name.lower(), [*CATALOGUE, *found_models()], 1)
    guess = f" Did you mean {close[0]}?" if close else ""
    raise ModelError(f"There is no model called {name!r}.{guess} See `onbelay models list`.")


def other_models() -> list[str]:
    """Those beside the catalogue that were downloaded, or came with a bundle."""
    hub = models_folder() / "hub"
    firsts = (path for path in sorted(hub.glob("*/*/**/*.gguf")) if path == shards(path)[0])
    parts = (path.relative_to(hub).parts for path in firsts if is_whole(path))
    names = [f"{owner}/{repository}:{'/'.join(rest)}" for owner, repository, *rest in parts]
    return [*bundled_models(), *names]


def pull(name: str, reporter: Reporter | None = None) -> Path:
    """The model's file, fetched first if it is missing. It appears only once it is verified."""
    path, source = locate(name), _source(name)
    if source is None or is_whole(path):
        return path
    if cause := why_offline():
        raise ModelError(
            f"{name} is not on this machine, and {cause}. Run `onbelay models pull {name}` where "
            f"there is a network and copy it to {path}, or give the path of a GGUF file."
        )
    from filelock import FileLock

    reporter = reporter or Reporter()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{path}.lock")
        try:
            held = lock.acquire(timeout=0)
        except TimeoutError:
            reporter.say(f"Waiting for another process that is fetching {name}.")
            held = lock.acquire()
        with held:
            if not is_whole(path):
                source.partial.mkdir(exist_ok=True)
                for file, shard in zip(_fetch(name, source, reporter), shards(path), strict=True):
                    file.replace(shard)
                shutil.rmtree(source.partial)
    except OSError as error:
        raise ModelError(
            f"{name} could not be stored in {path.parent}: {error.strerror or error}. Make room "
            "there or set ONBELAY_MODELS to another folder, then try again."
        ) from None
    return path


def remove(name: str) -> Path:
    """Delete a model that `pull` fetched, or the part of it that has arrived."""
    source = _source(name)
    if source is None or (locate(name) != source.path and not source.partial.exists()):
        raise ModelError(f"{locate(name)} was not downloaded by onbelay, so it is left alone.")
    if not source.path.exists() and not source.partial.exists():
        raise ModelError(f"{name} is not downloaded. See `onbelay models list`.")
    for folder in (source.path, source.partial):  # an embedder is a folder
        shutil.rmtree(folder, ignore_errors=True)
    for shard in shards(source.path):
        shard.unlink(missing_ok=True)
    return source.path


def _source(name: str) -> _Source | None:
    if entry := CATALOGUE.get(name.lower()):
        path = models_folder() / f"{name.lower()}.gguf"
        return _Source(path, entry.repository, entry.file, entry.recipe)
    if embedder := EMBEDDERS.get(name.lower()):
        return _Source(models_folder() / name.lower(), embedder.repository, "")
    if (match := _HUB_FILE.fullmatch(name)) and not Path(name).exists():
        first = shard_names(match[2])[0]
        return _Source(models_folder() / "hub" / match[1] / first, match[1], first)
    return None


def _fetch(name: str, source: _Source, reporter: Reporter) -> list[Path]:
    from onbelay.models.catalogue.convert import convert, fetch_sources
    from onbelay.models.catalogue.download import NotServed, download

    reporter.say(f"{name} is not on this machine. Downloading it from {source.repository}.")
    if embedder := EMBEDDERS.get(name.lower()):
        (folder := source.partial / "files").mkdir(exist_ok=True)
        for file in embedder.files:
            download(source.repository, file, folder, reporter.progress)
        return [folder]
    try:
        return [
            download(source.repository, file, source.partial, reporter.progress)
            for file in shard_names(source.file)
        ]
    except NotServed:
        if source.recipe is None:
            raise
    recipe = source.recipe
    reporter.say(
        f"That GGUF file is not served here. Downloading the publisher's weights from "
        f"{recipe.repository} instead, and converting them to {recipe.quantisation}."
    )
    fetch_sources(recipe, source.partial, reporter.progress)
    return [convert(recipe, source.partial, reporter.progress)]
