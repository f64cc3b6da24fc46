"""The models that have a short name."""

from dataclasses import dataclass

from onbelay.models.catalogue.installation import bundled_default

DEFAULT_MODEL = bundled_default() or "smollm3-3b"
DEFAULT_EMBEDDER = "minilm"


@dataclass(frozen=True)
class Recipe:
    """How to make the GGUF from the publisher's safetensors, where no ready one is served."""

    repository: str
    architecture: str
    pre_tokenizer: str
    quantisation: str


@dataclass(frozen=True)
class Entry:
    repository: str
    file: str
    gigabytes: float
    note: str
    recipe: Recipe | None = None


CATALOGUE = {
    "smollm3-3b": Entry(
        "ggml-org/SmolLM3-3B-GGUF",
        "SmolLM3-Q4_K_M.gguf",
        1.9,
        "trained for tools",
        Recipe("HuggingFaceTB/SmolLM3-3B", "smollm3", "smaug-bpe", "Q4_K_M"),
    ),
    "smollm2-1.7b": Entry(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF",
        "smollm2-1.7b-instruct-q4_k_m.gguf",
        1.1,
        "faster, weaker",
        Recipe("HuggingFaceTB/SmolLM2-1.7B-Instruct", "llama", "smollm", "Q4_K_M"),
    ),
    "smollm2-360m": Entry(
        "HuggingFaceTB/SmolLM2-360M-Instruct-GGUF",
        "smollm2-360m-instruct-q8_0.gguf",
        0.4,
        "for tests and single calls",
        Recipe("HuggingFaceTB/SmolLM2-360M-Instruct", "llama", "smollm", "Q8_0"),
    ),
    "smollm2-135m": Entry(
        "bartowski/SmolLM2-135M-Instruct-GGUF",
        "SmolLM2-135M-Instruct-Q8_0.gguf",
        0.15,
        "for tests",
        Recipe("HuggingFaceTB/SmolLM2-135M-Instruct", "llama", "smollm", "Q8_0"),
    ),
    "qwen3-4b": Entry(
        "unsloth/Qwen3-4B-Instruct-2507-GGUF",
        "Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
        2.5,
        "not tested",
    ),
    "qwen3-1.7b": Entry("unsloth/Qwen3-1.7B-GGUF", "Qwen3-1.7B-Q4_K_M.gguf", 1.1, "not tested"),
    "qwen3.5-4b": Entry("unsloth/Qwen3.5-4B-GGUF", "Qwen3.5-4B-Q4_K_M.gguf", 2.7, "not tested"),
}


@dataclass(frozen=True)
class EmbedderEntry:
    repository: str
    files: tuple[str, ...]
    gigabytes: float
    note: str
    multilingual: bool = False


EMBEDDERS = {
    "minilm": EmbedderEntry(
        "Xenova/all-MiniLM-L6-v2",
        ("tokenizer.json", "onnx/model_quantized.onnx"),
        0.02,
        "the memory's embedder, for English",
    ),
    "minilm-multilingual": EmbedderEntry(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        ("tokenizer.json", "config.json", "model.safetensors"),
        0.48,
        "an embedder for 50 languages",
        multilingual=True,
    ),
}
