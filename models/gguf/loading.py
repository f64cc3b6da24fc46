"""From a GGUF file and settings to a model. The engine is imported only then."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from onbelay.models.errors import ModelError
from onbelay.models.model import Model


@dataclass(frozen=True)
class Settings:
    path: Path
    context: int | None
    threads: int
    gpu_layers: int | None
    thinking: bool
    chat_template: str | None

    def recipe(self, name: str) -> dict[str, Any]:
        return {
            "name": str(self.path.resolve()) if Path(name).is_file() else name,
            "context": self.context,
            "thinking": self.thinking,
            "chat_template": self.chat_template,
        }


def load_file(name: str, settings: Settings) -> Model:
    import llama_cpp

    from onbelay.models.gguf.local import LocalModel

    if settings.gpu_layers and not llama_cpp.llama_supports_gpu_offload():
        raise ModelError(
            "GPU layers were asked for, but the engine was built without GPU support or finds no "
            "GPU. Leave them out, or rebuild the engine as docs/install.md describes."
        )
    model = LocalModel(
        name,
        settings.path,
        context=settings.context,
        threads=settings.threads,
        gpu_layers=-1 if settings.gpu_layers is None else settings.gpu_layers,
        thinking=settings.thinking,
        chat_template=settings.chat_template,
    )
    model.recipe = settings.recipe(name)
    return model
