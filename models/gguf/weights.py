"""Loading a GGUF's weights in the way that suits the machine."""

import ctypes
import os
from pathlib import Path

import llama_cpp as llama

from onbelay.models.shards import shards

_TILED_TYPES = range(llama.LLAMA_FTYPE_MOSTLY_Q2_K, llama.LLAMA_FTYPE_MOSTLY_Q6_K + 1)
_TILE, _LEAST_TILED, _WORTH_A_TILE = 16, 8, 13  # tokens


def is_tiled(vocabulary: llama.llama_model_p) -> bool:
    """Whether the CPU is to work on the weights as they are stored, without repacking them.

    With AVX2, llama.cpp's tiled kernel for K-quants is as fast as the repacked one, and repacking
    takes seconds. With AVX-512, on ARM and for other types, repacking wins.
    """
    kind = ctypes.create_string_buffer(16)
    llama.llama_model_meta_val_str(vocabulary, b"general.file_type", kind, len(kind))
    features = llama.llama_print_system_info()
    has_only_avx2 = b"AVX2 = 1" in features and b"AVX512 = 1" not in features
    return has_only_avx2 and kind.value in [b"%d" % one for one in _TILED_TYPES]


def worthwhile(tokens: int) -> int:
    """The largest batch of at most that many for which the tiled kernel wastes little."""
    if _LEAST_TILED <= tokens < _WORTH_A_TILE:
        return _LEAST_TILED - 1
    return tokens if tokens < _TILE else tokens - tokens % _TILE


def options(path: Path, gpu_layers: int, on_gpu: bool, tiled: bool) -> llama.llama_model_params:
    """Repacked weights are a copy. If memory is ample, the file is then not mapped beside it."""
    import psutil

    chosen: llama.llama_model_params = llama.llama_model_default_params()
    chosen.n_gpu_layers, chosen.use_extra_bufts = gpu_layers, not tiled
    size = sum(map(os.path.getsize, shards(path)))
    if not (tiled or on_gpu) and size * 2 < psutil.virtual_memory().available:
        chosen.load_mode = llama.LLAMA_LOAD_MODE_NONE
    return chosen
