"""From a model's name to a model that is ready to use."""

import math
import os
from contextlib import suppress
from pathlib import Path

from onbelay.models.catalogue.entries import DEFAULT_MODEL, EMBEDDERS
from onbelay.models.catalogue.store import pull
from onbelay.models.errors import ModelError
from onbelay.models.model import Model
from onbelay.models.scripted import ScriptedModel

LEAST_CONTEXT = 64
MOST_THREADS = 512


def load_model(
    name: str | os.PathLike[str] = DEFAULT_MODEL,
    *,
    context: int | None = None,
    threads: int | None = None,
    gpu_layers: int | None = None,
    thinking: bool = False,
    chat_template: str | None = None,
) -> Model:
    """Load a model. A missing one is downloaded first, with a warning on the `onbelay` logger.

    Args:
        name: A catalogue name, a GGUF path, `owner/repo:file.gguf`, or `script:FILE`.
        context: The window in tokens. By default 4096, or the model's own if that is smaller.
        threads: By default, the physical cores that this process may use.
        gpu_layers: Layers to put on a GPU. By default all, if the engine was built for one.
        thinking: Let the model reason in free text before each reply.
        chat_template: Jinja source to use in place of the model's own.
    """
    name = os.fspath(name)
    if context is not None and context < LEAST_CONTEXT:
        raise ModelError(f"The context must be at least {LEAST_CONTEXT} tokens, not {context}.")
    if threads is not None and not 1 <= threads <= MOST_THREADS:
        raise ModelError(f"The number of threads must be from 1 to {MOST_THREADS}, not {threads}.")
    if name.startswith("script:"):
        return ScriptedModel.from_file(name.removeprefix("script:"), context=context or 8192)
    if name.lower() in EMBEDDERS:
        raise ModelError(f"{name} is an embedder for the memory, and cannot run an agent.")
    path = pull(name)
    check_header(path)

    import llama_cpp

    from onbelay.models.gguf.local import LocalModel

    if gpu_layers and not llama_cpp.llama_supports_gpu_offload():
        raise ModelError(
            "GPU layers were asked for, but the engine was built without GPU support or finds no "
            "GPU. Leave them out, or rebuild the engine as docs/install.md describes."
        )
    return LocalModel(
        name,
        path,
        context=context,
        threads=threads or usable_cores(),
        gpu_layers=-1 if gpu_layers is None else gpu_layers,
        thinking=thinking,
        chat_template=chat_template,
    )


def usable_cores() -> int:
    """Physical cores, less what an affinity mask or a container's quota rules out."""
    import psutil

    limits = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    with suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        limits.append(math.ceil(int(quota) / int(period)))
    return min(limits)


def check_header(path: Path) -> None:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise ModelError(f"{path} cannot be read: {error.strerror}.") from None
    if magic != b"GGUF":
        raise ModelError(
            f"{path} is not a GGUF file. Give a .gguf model, or a name from `onbelay models list`."
        )
