import pytest

from onbelay import load_model


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("ONBELAY_HOME", str(folder))
    return folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture(scope="session")
def small():
    """A real model. It is downloaded on first use; a failure to get it fails the test."""
    with load_model("smollm2-135m") as model:
        yield model


@pytest.fixture(scope="session")
def medium():
    with load_model("smollm2-360m") as model:
        yield model
