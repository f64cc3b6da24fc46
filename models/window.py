"""The window that a model gets when none is asked for: what it and the machine can afford."""

import sys
from contextlib import suppress
from pathlib import Path

SMALL_WINDOW, CPU_WINDOW, LARGE_WINDOW = 4096, 8192, 32_768
PROCESS_BYTES = 500_000_000  # beside the weights and the KV cache


def list_windows(trained: int, token_bytes: int, spare_bytes: int, on_gpu: bool) -> list[int]:
    """The windows to try, largest first. On a CPU, a longer prompt would take minutes to read.

    `spare_bytes` is the RAM that the weights leave. A graphics card's own memory shows only when
    the window is set up, but a Mac's GPU shares the RAM.
    """
    sizes = [LARGE_WINDOW, LARGE_WINDOW // 2, CPU_WINDOW] if on_gpu else [CPU_WINDOW]
    if not on_gpu or sys.platform == "darwin":
        sizes = [n for n in sizes if min(n, trained) * token_bytes + PROCESS_BYTES <= spare_bytes]
    return list(dict.fromkeys(min(size, trained) for size in [*sizes, SMALL_WINDOW]))


def measure_free_memory() -> int:
    """In bytes, and no more than a container's limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):  # no cgroup, or a limit of "max"
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)
