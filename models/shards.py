"""A large GGUF may be split into files that are numbered as in NAME-00001-of-00003.gguf."""

import re
from pathlib import Path

_SHARD = re.compile(r"(?i)(.*)-\d{5}(-of-(\d{5})\.gguf)")


def shard_names(name: str) -> list[str]:
    """All the files of the model that this one belongs to, in order."""
    if not (found := _SHARD.fullmatch(name)) or not int(found[3]):
        return [name]
    return [f"{found[1]}-{number:05}{found[2]}" for number in range(1, int(found[3]) + 1)]


def shards(path: Path) -> list[Path]:
    return [path.with_name(name) for name in shard_names(path.name)]


def is_whole(path: Path) -> bool:
    return all(shard.exists() for shard in shards(path))
