"""Install this bundle of onbelay. It needs no network, no compiler and no pip.

python3 install.py PREFIX     then run PREFIX/bin/onbelay
"""

# This file is copied into each bundle and runs by itself, so Python 3.6 must be able to name
# the mismatch.
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

FORMAT = 1
TARGET_KEYS = ("python", "system", "machine", "level", "flags", "glibc")


def sha256(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for block in iter(lambda: file.read(1 << 20), b""):
            digest.update(block)
    return digest.hexdigest()


def mismatches(manifest: "dict[str, Any]") -> "list[str]":
    found, python = [], "{}.{}".format(*sys.version_info)
    if python != manifest["python"]:
        found.append(
            f"It is for Python {manifest['python']}, and this is Python {python}. Run "
            f"python{manifest['python']} install.py, or make the bundle with --python {python}."
        )
    machine = platform.machine().lower()
    here = platform.system(), {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    if here != (manifest["system"], manifest["machine"]):
        return [
            *found,
            f"It is for {manifest['system']} on {manifest['machine']}, and this is {here[0]} on "
            f"{here[1]}. Make the bundle with an --engine-wheel for this platform.",
        ]
    library, glibc = platform.libc_ver()
    if manifest["glibc"] and (library != "glibc" or _numbers(glibc) < _numbers(manifest["glibc"])):
        found.append(
            f"It needs glibc {manifest['glibc']}, and this system has {library or 'no glibc'} "
            f"{glibc}. Make the bundle on a system that is as old as this one."
        )
    listing = Path("/proc/cpuinfo")
    if listing.exists():
        has = set(listing.read_text().split())
        lacking = [flag for flag in manifest["flags"] if flag not in has]
        if lacking:
            found.append(
                f"Its engine is for {manifest['level']}, and this processor lacks "
                f"{', '.join(lacking)}. Make the bundle with a lower --cpu."
            )
    return found


def _numbers(version: str) -> "list[int]":
    return [int(part) for part in version.split(".")[:2]]


def damage(bundle: Path, manifest: "dict[str, Any]") -> "list[str]":
    found = []
    for name, digest in manifest["files"].items():
        if not (bundle / name).is_file():
            found.append(f"{name} is missing. Copy the bundle again.")
        elif sha256(bundle / name) != digest:
            found.append(f"{name} is damaged: its checksum is wrong. Copy the bundle again.")
    return found


def install(bundle: Path, prefix: Path, manifest: "dict[str, Any]") -> Path:
    """Only what the manifest lists is used. Returns the command."""
    import venv

    venv.create(prefix, symlinks=os.name != "nt")
    scripts = prefix / ("Scripts" if os.name == "nt" else "bin")
    wheels = [bundle / name for name in manifest["files"] if name.startswith("wheels/")]
    pip = next(wheel for wheel in wheels if wheel.name.startswith("pip-"))
    env = {key: value for key, value in os.environ.items() if not key.startswith("PIP_")}

    def python(failed: str, *arguments: "str | Path") -> str:
        done = subprocess.run(
            [scripts / "python", "-I", *arguments],
            env={**env, "PIP_CONFIG_FILE": os.devnull},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            cause = (done.stderr or done.stdout).strip()[-600:] or f"status {done.returncode}"
            raise OSError(f"{failed}: {cause}")
        return done.stdout.strip()

    options = ["--no-index", "--no-cache-dir", "--disable-pip-version-check", "--quiet"]
    python("The packages could not be installed", pip / "pip", "install", *options, *wheels)
    probe = "import llama_cpp, sysconfig; llama_cpp.llama_backend_init(); "
    probe += "print(sysconfig.get_path('purelib'))"
    packages = Path(python("The engine does not run on this machine", "-c", probe))
    shared = prefix / "share" / "onbelay"
    for name in manifest["files"]:
        if name.startswith(("models/", "files/", "skills/", "licences/")):
            (shared / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(bundle / name, shared / name)
    (packages / "onbelay-files.pth").write_text(str(shared / "files"))
    (shared / "default").write_text(manifest["default"], "utf-8")
    return scripts / "onbelay"


def main() -> None:
    if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    bundle, prefix = Path(__file__).resolve().parent, Path(sys.argv[1]).expanduser().resolve()
    try:
        manifest = json.loads((bundle / "manifest.json").read_bytes())
        if manifest["format"] != FORMAT:
            raise ValueError("it is of another format")
        print("Checking the bundle.", file=sys.stderr)
        faults = mismatches(manifest) + damage(bundle, manifest)
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"The bundle or its manifest.json cannot be read ({error}). Copy it again.")
    try:
        existed = prefix.exists()
        if existed and any(prefix.iterdir()):
            faults.append(f"{prefix} is not empty. Name a new folder, or remove that one first.")
    except OSError as error:
        faults.append(f"{prefix} cannot be used ({error.strerror}). Name another folder.")
    if faults:
        sys.exit("\n- ".join(["The bundle was not installed.", *faults]))
    print(f"Installing into {prefix}.", file=sys.stderr)
    try:
        print(install(bundle, prefix, manifest))
    except (OSError, KeyboardInterrupt) as error:
        shutil.rmtree(prefix, ignore_errors=True)
        if existed:
            prefix.mkdir(exist_ok=True)
        sys.exit(f"The bundle was not installed. {error}")


if __name__ == "__main__":
    main()
