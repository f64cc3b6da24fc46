"""Finding out which kind of server is at a URL, and whether it has the model."""

import re
from typing import Any
from urllib.parse import quote

from onbelay.models.errors import ModelError
from onbelay.models.remote.chat_servers import Ollama, OpenAiServer
from onbelay.models.remote.connection import Connection
from onbelay.models.remote.server import Server

_MOST_NAMED = 20


def server_at(url: str, name: str, context: int | None, template: str | None) -> Server:
    connection = Connection(url)
    try:
        return _server(connection, name, context, template)
    except (KeyError, TypeError, AttributeError):
        raise ModelError(f"{connection.url} does not answer as OpenAI's API does.") from None


def _server(connection: Connection, name: str, context: int | None, template: str | None) -> Server:
    card = _card(connection, name)
    model, owner = card["id"], card.get("owned_by")
    if owner == "llamacpp":
        props = connection.probe(f"/props?model={quote(model)}")
        if props.get("chat_template") and "default_generation_settings" in props:
            from onbelay.models.remote.llama_server import LlamaServer

            return LlamaServer(connection, model, props, template)
    if template:
        raise ModelError("This server applies its own chat template. Leave --chat-template out.")
    if "version" in connection.probe("/api/version"):
        shown = connection.probe("/api/show", {"model": model})
        if "model_info" in shown:
            return Ollama(connection, model, shown, context)
    window = card.get("max_model_len")  # vLLM's
    window = window or connection.probe(f"/api/v0/models/{quote(model)}").get(
        "loaded_context_length"  # LM Studio's
    )
    return OpenAiServer(connection, model, window)


def _card(connection: Connection, name: str) -> dict[str, Any]:
    """llama-server answers to any name, so a wrong one would go unnoticed."""
    listing = connection.probe("/v1/models")
    if "data" not in listing:
        return {"id": name}
    cards: list[dict[str, Any]] = listing["data"] or []
    for spelled in (str, _short):
        for card in cards:
            if spelled(name) in map(spelled, [card["id"], *card.get("aliases", ())]):
                return card
    names = ", ".join(card["id"] for card in cards[:_MOST_NAMED]) or "none"
    raise ModelError(f"The server at {connection.url} has no model {name!r}. It has: {names}.")


def _short(name: str) -> str:
    """llama-server names a model by its file, and Ollama adds a tag."""
    if name.lower().endswith(".gguf"):
        name = re.split(r"[/\\]", name)[-1]
    return name.lower().removesuffix(".gguf").removesuffix(":latest")
