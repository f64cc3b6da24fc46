"""A real model in a real background process."""

import json
import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from onbelay import ModelError, load_model
from onbelay.models.errors import ContextOverflow
from onbelay.models.kept import client as kept
from onbelay.models.kept import sockets
from onbelay.models.model import ANY_TEXT, TEXT, Message, Request
from tests.scripts import onbelay

NAME = "smollm2-135m"
COUNTING = Request([Message("user", "Count from 1 to 200.")], TEXT, 12, pattern=ANY_TEXT)


@pytest.fixture(autouse=True)
def _stopped():
    yield
    sockets.stop_all()


def keepers():
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            is_ours = process.environ().get("ONBELAY_HOME") == os.environ["ONBELAY_HOME"]
            if is_ours and process.cmdline()[-1:] == ["onbelay.models.kept.keeper"]:
                found.append(process)
    return found


def soon(is_so):
    deadline = time.monotonic() + 30
    while not is_so() and time.monotonic() < deadline:
        time.sleep(0.05)
    return is_so()


def test_a_kept_model_is_the_same_model(small):
    small.forget()
    with load_model(NAME, keep_alive=60) as model:
        assert model.complete(COUNTING).text == small.complete(COUNTING).text
        assert model.count("Zoë \ud800 1") == small.count("Zoë \ud800 1")
        assert model.measure(COUNTING.messages) == small.measure(COUNTING.messages)
        assert (model.context, model.recipe) == (small.context, small.recipe)
        assert model.generate("Is ice cold?", bool) in (True, False)
        with pytest.raises(ContextOverflow, match="window holds"):
            model.generate("word " * 9000)

        def stop(progress):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            model.complete(Request([Message("user", "word " * 3000)], TEXT, watch=stop))
        assert model.complete(COUNTING).usage.read > 1
    with pytest.raises(ModelError, match="closed"):
        model.count("a")
    with load_model(NAME, keep_alive=0) as later:
        assert later.complete(COUNTING).usage.read == 1
    assert len(keepers()) == 1
    assert sockets.folder().stat().st_mode & 0o777 == 0o700


def test_a_resumed_run_uses_the_kept_model(folder):
    asked = ["run", "Say hello.", "-m", NAME, "-w", folder, "--job", "reply", "--no-memory"]
    assert onbelay(*asked, "--keep-alive", "60", "--max-reply-tokens", "1").returncode == 1
    onbelay("resume", "last", "--keep-alive", "60", "--max-reply-tokens", "2")
    assert len(keepers()) == 1


def test_later_commands_use_it_until_it_is_stopped(folder):
    def usage(*flags):
        asked = ("run", "Say hello.", "-m", NAME, "-w", folder, "--job", "reply", "--no-memory")
        return json.loads(onbelay(*asked, "--json", "--max-reply-tokens", "5", *flags).stdout)[
            "usage"
        ]

    first = usage("--keep-alive", "60")
    assert usage()["read"] < first["read"]
    assert "Stopped 1 model." in onbelay("models", "stop").stderr
    assert soon(lambda: not keepers())
    assert "No model" in onbelay("models", "stop").stderr


def test_it_stays_while_in_use_and_exits_when_idle():
    with load_model(NAME, keep_alive=0.2):
        time.sleep(1)
        assert keepers()
    assert soon(lambda: not keepers())
    assert not list(sockets.folder().glob("*.sock"))


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_a_call_survives_its_keeper(blow, small, caplog, monkeypatch):
    with load_model(NAME, keep_alive=60) as model:
        [keeper] = keepers()
        monkeypatch.setattr(sockets, "SILENT_SECONDS", 1)
        keeper.send_signal(blow)
        assert model.count(long := "word " * 200_000) == small.count(
            long
        )  # more than a socket holds
        small.forget()
        assert model.complete(COUNTING).text == small.complete(COUNTING).text
    assert "has gone" in caplog.text
    with suppress(psutil.Error):
        keeper.kill()


def test_none_is_started_unasked_and_one_of_another_version_is_not_used(monkeypatch):
    with load_model(NAME, keep_alive=0) as model:
        assert not isinstance(model, kept.KeptModel) and not keepers()
    load_model(NAME, keep_alive=60).close()
    monkeypatch.setattr(sockets.sys, "prefix", "another installation")
    with load_model(NAME, keep_alive=0) as model:
        assert not isinstance(model, kept.KeptModel)
    assert sockets.stop_all() == 1


def test_a_folder_that_others_can_open_is_not_used(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    sockets.folder().chmod(0o755)
    with load_model(NAME, keep_alive=60) as model:
        assert model.count("a") == 1
    assert "for this user alone" in caplog.text and not keepers()


def test_a_model_that_cannot_be_loaded_gives_its_own_error():
    with pytest.raises(ModelError, match="trained for a window"):
        load_model(NAME, context=10**6, keep_alive=60)
    assert soon(lambda: not keepers())
