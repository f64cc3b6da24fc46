"""From a GGUF file's settings to a model. The engine is imported only then."""

from onbelay.models.gguf.settings import Settings
from onbelay.models.model import Model


def load_file(name: str, settings: Settings) -> Model:
    from onbelay.models.gguf.local import LocalModel

    return LocalModel(name, settings)
