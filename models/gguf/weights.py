"""Loading a GGUF's weights in the way that suits the machine."""

import ctypes

import llama_cpp as llama

_TILED_TYPES = range(llama.LLAMA_FTYPE_MOSTLY_Q2_K, llama.LLAMA_FTYPE_MOSTLY_Q6_K + 1)
_TILE, _LEAST_TILED, _WORTH_A_TILE = 16, 8, 13  # tokens


def is_tiled(vocabulary: llama.llama_model_p) -> bool:
    """Whether the CPU is to work on the weights as they are stored, without repacking them.

    With AVX2, llama.cpp's tiled kernel for K-quants is as fast as the repacked one, and repacking
    takes seconds. With AVX-512, on ARM and for other types, repacking wins.
    """
    kind = _read_metadata(vocabulary, "general.file_type")
    features = llama.llama_print_system_info()
    has_only_avx2 = b"AVX2 = 1" in features and b"AVX512 = 1" not in features
    return has_only_avx2 and kind in map(str, _TILED_TYPES)


def token_bytes(model: llama.llama_model_p) -> int:
    """What one token takes in the KV cache. Too much, where only some layers attend."""
    architecture = _read_metadata(model, "general.architecture")

    def number(key: str) -> int:
        text = _read_metadata(model, f"{architecture}.{key}")
        return int(text) if text.isdigit() else 0

    heads = number("attention.head_count") or 1
    width = number("attention.key_length") or number("embedding_length") // heads
    values = 2 * number("block_count") * (number("attention.head_count_kv") or heads) * width
    return values * 2  # in 16 bits


def _read_metadata(model: llama.llama_model_p, key: str) -> str:
    text = ctypes.create_string_buffer(256)
    llama.llama_model_meta_val_str(model, key.encode(), text, len(text))
    return text.value.decode(errors="replace")


def worthwhile(tokens: int) -> int:
    """The largest batch of at most that many for which the tiled kernel wastes little."""
    if _LEAST_TILED <= tokens < _WORTH_A_TILE:
        return _LEAST_TILED - 1
    return tokens if tokens < _TILE else tokens - tokens % _TILE


def options(
    gpu_layers: int, on_gpu: bool, tiled: bool, fits_twice: bool
) -> llama.llama_model_params:
    """Repacked weights are a copy. If memory is ample, the file is then not mapped beside it."""
    chosen: llama.llama_model_params = llama.llama_model_default_params()
    chosen.n_gpu_layers, chosen.use_extra_bufts = gpu_layers, not tiled
    if not (tiled or on_gpu) and fits_twice:
        chosen.load_mode = llama.LLAMA_LOAD_MODE_NONE
    return chosen
