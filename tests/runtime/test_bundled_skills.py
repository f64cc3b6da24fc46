import json
import subprocess
from pathlib import Path

import pytest

from onbelay import SetupError
from onbelay.runtime.airgap import bundle, install
from onbelay.runtime.airgap.target import Target
from tests.scripts import fill, onbelay

SKILL = {"close/SKILL.md": "Close the month.", "close/scripts/sum.py": "print(1)"}


@pytest.fixture
def make(tmp_path, monkeypatch):
    """A bundle without its slow parts, the models and the wheels."""
    monkeypatch.setattr(bundle, "_add_model", lambda name, *_: name)
    monkeypatch.setattr(bundle, "_add_wheels", lambda made, *_: (made / "wheels/pip-1").touch())
    monkeypatch.setattr(bundle, "_add_licences", lambda *_: None)
    fill(tmp_path, SKILL)
    given = (tmp_path / "out", Target.of(None, None, None), [], "minilm", [])
    return lambda *names: bundle.make_bundle(*given, [tmp_path / name for name in names], None)


def test_a_skill_is_verified_and_installed(make, tmp_path, monkeypatch):
    fill(tmp_path, {"close/scripts/__pycache__/sum.pyc": ""})
    make("close")
    out, shared = tmp_path / "out", tmp_path / "prefix/share/onbelay/skills"
    manifest = json.loads((out / "manifest.json").read_text())
    monkeypatch.setattr("venv.create", lambda *_, **__: None)
    done = subprocess.CompletedProcess([], 0, str(tmp_path))
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", lambda *_, **__: done)
        install.install(out, tmp_path / "prefix", manifest)
    files = filter(Path.is_file, shared.rglob("*"))
    assert {path.relative_to(shared).as_posix(): path.read_text() for path in files} == SKILL
    fill(out, {"skills/close/scripts/sum.py": "print(2)"})
    (fault,) = install.damage(out, manifest)
    assert "skills/close/scripts/sum.py is damaged" in fault


@pytest.mark.parametrize(
    ("files", "names", "said"),
    [
        ({"close/.env": ""}, ["close"], r"\.env is protected"),
        ({"close/a/.git/HEAD": ""}, ["close"], r"\.git is protected"),
        ({"close/a.py": '\npassword = "x7Kq2mZp"'}, ["close"], "secret in line 2"),
        ({"b/close/SKILL.md": ""}, ["close", "b/close"], "Two skills"),
        ({"SKILL.md": ""}, ["."], "would lie inside"),
    ],
)
def test_what_may_not_travel_is_refused(make, tmp_path, files, names, said):
    fill(tmp_path, files)
    with pytest.raises(SetupError, match=said):
        make(*names)
    assert not (tmp_path / "out").exists()


def test_a_link_is_refused(make, tmp_path):
    (tmp_path / "close/more").symlink_to("scripts")
    with pytest.raises(SetupError, match="more is a link"):
        make("close")


def test_the_command_wants_a_skills_folder(tmp_path):
    done = onbelay("bundle", "out", "--offline", "--skill", "gone", cwd=tmp_path)
    assert done.returncode == 2 and "has no SKILL.md" in done.stderr
