"""Opening Chroma such that it reads no `.env`, downloads no embedder and reports to no one."""

import threading
from functools import cache, partial
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

BATCH = 2000  # it takes 5,461 at most
_CONNECTING = threading.Lock()


@cache
def library() -> Any:
    from unittest.mock import patch

    from pydantic_settings import DotEnvSettingsSource

    # The import itself reads the current folder's .env, and fails on one that is not UTF-8.
    with patch.object(DotEnvSettingsSource, "_read_env_files", return_value={}):
        import chromadb
    return chromadb


def settings() -> Any:
    """Made without validation, which is where the environment would come in."""
    return library().Settings.model_construct(anonymized_telemetry=False)


def connect(url: str) -> Any:
    """A client that uses no proxy. Chroma has no setting for that, and sends as it is made."""
    from unittest.mock import patch

    import httpx  # Chroma's own

    chromadb, parts = library(), urlsplit(url)
    api = import_module("chromadb.api.fastapi")
    port = parts.port or (443 if parts.scheme == "https" else 80)
    with _CONNECTING, patch.object(api, "httpx", wraps=httpx) as replaced:
        replaced.Client = partial(httpx.Client, transport=httpx.HTTPTransport())
        return chromadb.HttpClient(url, port, settings=settings())


def collection(client: Any, name: str, **metadata: str | int) -> Any:
    return client.get_or_create_collection(
        name,
        configuration={"hnsw": {"space": "cosine", "ef_search": 200}},
        metadata=metadata or None,
        embedding_function=None,
    )
