"""Models in other programs' stores, and the ban on downloads."""

import json
import os

import pytest

from onbelay import ModelError, load_model
from onbelay.models.catalogue.store import locate, pull, remove
from tests.scripts import contents, fill, onbelay

LAYER = "application/vnd.ollama.image.model"
HUB = ".cache/huggingface/hub/models--owner--repo"


@pytest.fixture
def stores(tmp_path, monkeypatch, small):
    for name in ("OLLAMA_MODELS", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home := tmp_path / "user"))
    monkeypatch.setenv("ONBELAY_MODELS", str(tmp_path / "models"))
    library = ".ollama/models/manifests/registry.ollama.ai/library"
    files = {
        f"{library}/tiny/latest": json.dumps(
            {"layers": [{"mediaType": LAYER, "digest": "sha256:ab"}]}
        ),
        f"{library}/gone/1b": json.dumps({"layers": [{"mediaType": LAYER, "digest": "sha256:cd"}]}),
        f"{library}/torn/1b": "{",
        ".ollama/models/manifests/hf.co/maker/repo/Q4": json.dumps(
            {"layers": [{"mediaType": LAYER, "digest": "sha256:ab"}]}
        ),
        ".lmstudio/settings.json": json.dumps({"downloadsFolder": str(home / "moved")}),
        f"{HUB}/blobs/ef": "GGUF",
    }
    for name in ("a", "mmproj-a", "b-00001-of-00002", "b-00002-of-00002", "c-00001-of-00002"):
        files[f"moved/maker/repo/{name}.gguf"] = "GGUF"
    fill(home, files | {".lmstudio/models/maker/other/page.gguf": "<html>"})
    for link, target in (
        (".ollama/models/blobs/sha256-ab", small.path),
        (f"{HUB}/snapshots/1/c.gguf", home / HUB / "blobs/ef"),
    ):
        (home / link).parent.mkdir(parents=True)
        (home / link).symlink_to(target)
    return home


def test_they_are_listed_used_in_place_and_never_removed(stores):
    before = contents(stores)
    listed = json.loads(onbelay("models", "list", "--json").stdout)
    names = [row["name"] for row in listed if row["note"].startswith("in place")]
    assert names == [
        "ollama:hf.co/maker/repo:Q4",
        "ollama:tiny:latest",
        "lmstudio:maker/repo/a.gguf",
        "lmstudio:maker/repo/b-00001-of-00002.gguf",
        "owner/repo:c.gguf",
    ]
    for name in [*names, "tiny"]:
        assert pull(name).is_relative_to(stores)
        with pytest.raises(ModelError, match="left alone"):
            remove(name)
    with load_model("ollama:tiny") as model:
        assert model.generate("Yes?", {"type": "boolean"}) in (True, False)
    with pytest.raises(ModelError, match="Did you mean ollama:tiny:latest"):
        locate("ollama:tini:latest")
    assert contents(stores) == before


@pytest.mark.parametrize(
    ("words", "env"),
    [
        (["--offline", "models", "pull", "smollm2-135m"], {}),
        (["run", "Go.", "--offline"], {}),
        (["memory", "add", "The port is 80.", "--offline"], {}),
        (["models", "pull", "smollm2-135m"], {"HF_HUB_OFFLINE": "true"}),
    ],
)
def test_offline_forbids_downloads(tmp_path, words, env):
    env = os.environ | env | {"ONBELAY_MODELS": str(tmp_path / "models")}
    done = onbelay(*words, env=env, cwd=tmp_path)
    assert done.returncode == 2 and "forbids downloads" in done.stderr
    assert not (tmp_path / "models").exists()
