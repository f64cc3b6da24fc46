"""GGUF files that other programs have stored. They are only ever read."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from onbelay.models.shards import is_whole, shards

_DAMAGED = (OSError, ValueError, KeyError, TypeError, AttributeError)


def found_models() -> dict[str, Path]:
    """By the names under which they can be loaded."""
    models: dict[str, Path] = {}
    for store in (_ollama, _lm_studio, _hub_cache):
        with suppress(OSError):
            for name, path in store():
                if _is_gguf(path):
                    models.setdefault(name, path)
    return models


def find(name: str) -> Path | None:
    """Ollama's models also go by its own names for them."""
    models = {key.lower(): path for key, path in found_models().items()}
    spellings = (
        f"{start}{name}{end}".lower() for start in ("", "ollama:") for end in ("", ":latest")
    )
    return next((models[key] for key in spellings if key in models), None)


def owner_of(name: str) -> str:
    return {"ollama": "Ollama", "lmstudio": "LM Studio"}.get(
        name.partition(":")[0], "Hugging Face cache"
    )


def _ollama() -> Iterator[tuple[str, Path]]:
    usual = ["~/.ollama/models", "/usr/share/ollama/.ollama/models", "/var/lib/ollama/models"]
    for folder in filter(None, [os.environ.get("OLLAMA_MODELS"), *usual]):
        root = Path(folder).expanduser()
        for manifest in sorted(root.glob("manifests*/*/*/*/*")):
            *place, tag = manifest.parts[-4:]
            short = "/".join(place).removeprefix("registry.ollama.ai/").removeprefix("library/")
            name = f"ollama:{short}:{tag}"
            with suppress(*_DAMAGED):
                for layer in json.loads(manifest.read_bytes())["layers"]:
                    if layer["mediaType"] == "application/vnd.ollama.image.model":
                        yield name, root / "blobs" / layer["digest"].replace(":", "-")


def _lm_studio() -> Iterator[tuple[str, Path]]:
    for home in (Path.home() / ".lmstudio", Path.home() / ".cache" / "lm-studio"):
        roots = [home / "models"]
        with suppress(*_DAMAGED):
            roots.append(Path(json.loads((home / "settings.json").read_bytes())["downloadsFolder"]))
        for root in roots:
            for path in sorted(root.glob("*/*/*.gguf")):
                yield f"lmstudio:{path.relative_to(root).as_posix()}", path


def _hub_cache() -> Iterator[tuple[str, Path]]:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    home = Path(os.environ.get("HF_HOME") or cache)
    root = Path(os.environ.get("HF_HUB_CACHE") or home / "hub").expanduser()
    snapshots = sorted(
        root.glob("models--*--*/snapshots/*"), key=lambda path: -path.stat().st_mtime
    )
    for snapshot in snapshots:
        repository = snapshot.parts[-3].removeprefix("models--").replace("--", "/", 1)
        for path in sorted(snapshot.rglob("*.gguf")):
            yield f"{repository}:{path.relative_to(snapshot).as_posix()}", path


def _is_gguf(path: Path) -> bool:
    with suppress(OSError):
        is_a_projector = "mmproj" in path.name.lower()
        if path.is_file() and path == shards(path)[0] and is_whole(path) and not is_a_projector:
            with path.open("rb") as file:
                return file.read(4) == b"GGUF"
    return False
