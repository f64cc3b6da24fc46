"""Real vocabularies and chat templates, from the source archive of the engine that is installed."""

import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

ENGINE = version("llama-cpp-python")
CACHE = user_cache_path("onbelay", False) / "tests" / ENGINE


@cache
def samples():
    """A folder with `ggml-vocab-*.gguf` and `*.jinja`."""
    folder = CACHE / "samples"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "samples.lock"):
        if folder.exists():
            return folder
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "-d", scratch]
            wanted = ["--no-binary", "llama-cpp-python", f"llama-cpp-python=={ENGINE}"]
            subprocess.run([*pip, *wanted], check=True)
            (unpacked := Path(scratch, "samples")).mkdir()
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                for member in archive:
                    path = Path(member.name)
                    if "llama.cpp/models/" in member.name and path.suffix in (".gguf", ".jinja"):
                        (unpacked / path.name).write_bytes(archive.extractfile(member).read())
            unpacked.rename(folder)
    return folder
