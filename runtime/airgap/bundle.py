"""A folder with everything that a machine with no network needs."""

import json
import re
import shutil
import tempfile
import zipfile
from collections.abc import Sequence
from email import message_from_bytes
from importlib.metadata import version
from pathlib import Path, PurePosixPath

from onbelay.models.catalogue.entries import CATALOGUE, EMBEDDERS
from onbelay.models.catalogue.installation import why_offline
from onbelay.models.catalogue.store import Reporter, locate, pull
from onbelay.models.loading import check_header
from onbelay.models.shards import shards
from onbelay.runtime.airgap import install, wheels
from onbelay.runtime.airgap.skills import add_skills
from onbelay.runtime.airgap.target import Target
from onbelay.tools.errors import SetupError

_EXTRAS = ("ocr", "serve", "workers", "otel")
_LICENCE = re.compile(r"(?i)licen[cs]e|copying|notice")
_LEFT_BEHIND = shutil.ignore_patterns("__pycache__", ".git", ".venv")


def make_bundle(
    folder: Path,
    target: Target,
    models: Sequence[str],
    embedder: str,
    extras: Sequence[str],
    skills: Sequence[Path],
    reporter: Reporter,
) -> int:
    """The folder appears only when it is whole. Returns its size in bytes."""
    folder = folder.resolve()
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise SetupError(f"{folder} is not empty. Name a new folder for the bundle.")
    if embedder not in EMBEDDERS:
        raise SetupError(f"There is no embedder {embedder}. There are: {', '.join(EMBEDDERS)}.")
    for name in models:
        locate(name)
    for extra in extras:
        if "://" in extra and (cause := why_offline()):
            raise SetupError(f"--with names a URL, and {cause}. Give the file instead.")
        if (
            "://" not in extra
            and re.search(r"^[.~]|^[^@]*[/\\]|\.(?:py|toml|whl)$", extra)
            and not Path(extra).exists()
        ):
            raise SetupError(f"There is no {extra}. Check the path that --with names.")
        if Path(extra).is_dir() and folder.is_relative_to(Path(extra).resolve()):
            raise SetupError(f"The bundle would lie inside {extra}. Put it somewhere else.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f".{folder.name}-", dir=folder.parent) as scratch:
        made = Path(scratch, "bundle")
        for part in ("wheels", "models", "files", "licences"):
            (made / part).mkdir(parents=True)
        add_skills(skills, made / "skills")  # first, so that a refusal does not take a download
        names = [
            _add_model(name, made / "models", reporter)
            for name in dict.fromkeys([*models, embedder])
        ]
        _add_wheels(made, target, extras, reporter)
        _add_licences(made, names)
        shutil.copyfile(install.__file__, made / "install.py")
        files = sorted(path for path in made.rglob("*") if path.is_file())
        manifest = {
            "format": install.FORMAT,
            "onbelay": version("onbelay"),
            "default": names[0],
            **{key: getattr(target, key) for key in install.TARGET_KEYS},
            "files": {path.relative_to(made).as_posix(): install.sha256(path) for path in files},
        }
        (made / "manifest.json").write_text(json.dumps(manifest, indent=1), "utf-8")
        size = sum(path.stat().st_size for path in files)
        folder.mkdir(exist_ok=True)  # it may be a mount point, or the current folder
        for entry in sorted(made.iterdir(), key=lambda path: path.name == "manifest.json"):
            shutil.move(entry, folder)
    return size


def _add_model(name: str, folder: Path, reporter: Reporter) -> str:
    """Returns its name on the target."""
    source = pull(name, reporter)
    if name.lower() in EMBEDDERS:
        shutil.copytree(source, folder / name.lower())
        return name.lower()
    check_header(source)
    if shards(source)[1:]:
        raise SetupError(f"{name} is split into several files. Merge them into one GGUF first.")
    stem = re.split(r"[/\\]|^\w+:", name.lower())[-1].removesuffix(".gguf")
    short = re.sub(r"[^\w.-]+", "-", stem)
    short += "-own" * (short in CATALOGUE and short != name.lower())
    if (folder / f"{short}.gguf").exists():
        raise SetupError(f"Two models would be called {short}. Rename one of the files.")
    shutil.copyfile(source, folder / f"{short}.gguf")
    return short


def _add_wheels(made: Path, target: Target, extras: Sequence[str], reporter: Reporter) -> None:
    folder, engine = made / "wheels", target.engine
    if engine is None:
        built = wheels.build_portable_engine(target, reporter.say)
        engine = next(built.glob("*.whl"))
        shutil.copy(built / "LICENSE", made / "licences" / "llama.cpp.txt")
    ours = [extra for extra in extras if extra in _EXTRAS]
    wanted = [f"{wheels.pack_own_wheel(folder)}" + f"[{','.join(ours)}]" * bool(ours)]
    wanted.append(str(shutil.copy(engine, folder)))
    for extra in (extra for extra in extras if extra not in ours):
        path = Path(extra)
        is_project = any((path / name).exists() for name in ("pyproject.toml", "setup.py"))
        if not path.exists():
            wanted.append(extra)
        elif path.suffix == ".whl":
            wanted.append(str(shutil.copy(path, folder)))
        elif is_project or extra.endswith(".tar.gz"):
            wanted.append(str(wheels.build_project_wheel(path, folder)))
        elif (copy := made / "files" / path.resolve().name).exists():
            raise SetupError(f"--with names two things that are called {copy.name}. Rename one.")
        else:
            shutil.copytree(path, copy, ignore=_LEFT_BEHIND) if path.is_dir() else shutil.copy(
                path, copy
            )
    reporter.say(f"Gathering the packages for {target}.")
    wheels.gather(wanted, target, folder)


def _add_licences(made: Path, models: Sequence[str]) -> None:
    folder, index = made / "licences", []
    for wheel in sorted((made / "wheels").iterdir()):
        package = wheel.name.partition("-")[0]
        with zipfile.ZipFile(wheel) as archive:
            paths = [PurePosixPath(name) for name in archive.namelist() if name[-1] != "/"]
            texts = [
                p for p in paths if _LICENCE.search(p.name) and p.suffix not in (".py", ".pyi")
            ]
            about = next(p for p in paths if p.match("*.dist-info/METADATA") and len(p.parts) == 2)
            fields = message_from_bytes(archive.read(str(about)))
            if texts:
                parts = (f"== {path}\n".encode() + archive.read(str(path)) for path in texts)
                (folder / f"{package}.txt").write_bytes(b"\n\n".join(parts))
        kinds = [
            c.rpartition(":: ")[2] for c in fields.get_all("Classifier", []) if "License ::" in c
        ]
        stated = (
            fields["License-Expression"] or ", ".join(kinds) or fields["License"] or "not stated"
        )
        index.append(f"{package} {fields['Version']}: {str(stated).splitlines()[0][:100]}")
    for name in models:
        entry = CATALOGUE.get(name) or EMBEDDERS.get(name)
        licence = CATALOGUE[name].licence if name in CATALOGUE else "Apache-2.0"
        where = " (the text is in onbelay.txt)" * (licence == "Apache-2.0")
        source = entry and f"{licence}{where}, from {entry.repository}"
        index.append(f"{name}: {source or 'not known. Check that you may copy this model'}")
    (folder / "INDEX.txt").write_text("\n".join(index) + "\n", "utf-8")
