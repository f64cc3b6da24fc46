"""Opening Chroma such that it reads no `.env`, downloads no embedder and reports to no one."""

from functools import cache
from typing import Any

BATCH = 2000  # it takes 5,461 at most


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


def collection(client: Any, name: str, **metadata: str | int) -> Any:
    return client.get_or_create_collection(
        name,
        configuration={"hnsw": {"space": "cosine", "ef_search": 200}},
        metadata=metadata or None,
        embedding_function=None,
    )
