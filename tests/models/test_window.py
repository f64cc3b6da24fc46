"""The window that a model gets when none is asked for."""

import llama_cpp
import pytest

from onbelay import ModelError, load_model
from onbelay.models import window
from onbelay.models.gguf import engine, weights
from tests.models.random_models import random_model

GB = 10**9
TOKEN = 147_456  # bytes, for the default model


@pytest.mark.parametrize(
    ("trained", "spare", "on_gpu", "system", "expected"),
    [
        (65_536, 100 * GB, False, "linux", [8192, 4096]),
        (65_536, 2 * GB, False, "linux", [8192, 4096]),
        (65_536, 1 * GB, False, "linux", [4096]),
        (2048, -GB, False, "linux", [2048]),
        (65_536, -GB, True, "linux", [32_768, 16_384, 8192, 4096]),
        (65_536, 4 * GB, True, "darwin", [16_384, 8192, 4096]),
        (10_000, 100 * GB, True, "win32", [10_000, 8192, 4096]),
    ],
)
def test_the_windows_to_try(trained, spare, on_gpu, system, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(window.sys, "platform", system)
        assert window.list_windows(trained, TOKEN, spare, on_gpu) == expected


@pytest.mark.parametrize(("free", "expected"), [(2 * GB, 8192), (0.9 * GB, 4096)])
def test_a_real_file_gets_what_the_memory_allows(free, expected, monkeypatch, caplog):
    monkeypatch.setattr(engine, "measure_free_memory", lambda: free)
    with load_model("smollm2-135m", threads=1) as model:
        assert weights.token_bytes(model._engine.model) == 30 * 3 * 64 * 2 * 2
        assert model.context == expected
    assert ("Memory is short" in caplog.text) == (expected == 4096)


def test_no_window_is_longer_than_the_model_was_trained_for(caplog):
    with load_model(random_model("llama-spm"), threads=1) as model:
        assert model.context == 2048 and not caplog.text


def test_only_a_default_window_is_lowered_if_it_cannot_be_set_up(monkeypatch):
    real = llama_cpp.llama_init_from_model

    def short_of_memory(model, options):
        return real(model, options) if options.n_ctx <= 4096 * engine.LANES else None

    monkeypatch.setattr(llama_cpp, "llama_init_from_model", short_of_memory)
    with load_model("smollm2-135m", threads=1) as model:
        assert model.context == 4096 and model.generate("Is ice cold?", bool) in (True, False)
    with pytest.raises(ModelError, match="8192 tokens could not be set up"):
        load_model("smollm2-135m", context=8192, threads=1)
