"""The programs that the tests run. `python -m tests.programs` fetches those that are missing.

They come from conda-forge into the user's cache, which needs no root. Chromium is the exception.
"""

import asyncio
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

CACHE = user_cache_path("onbelay", False) / "tests" / "programs"
_CHROMIUMS = [
    *("chromium", "chromium-browser", "google-chrome"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
]


@dataclass(frozen=True)
class Package:
    """Programs that belong together. Each package has its own folder, as some clash."""

    programs: list[str]
    requirements: list[str]

    @property
    def prefix(self):
        return CACHE / self.programs[0]

    @property
    def is_on_system(self):
        return all(shutil.which(name, path=_system_path()) for name in self.programs)

    @property
    def is_cached(self):
        return (self.prefix / "ready").exists()


PACKAGES = [
    Package(["bwrap"], ["bubblewrap"]),
    Package(["git"], ["git"]),
    Package(["strace"], ["strace"]),
    Package(["unshare"], ["util-linux"]),
    Package(["redis-server"], ["redis-server"]),
    Package(["initdb", "pg_ctl"], ["postgresql"]),
    Package(["npm", "node"], ["nodejs"]),
    Package(["llama-server"], ["llama.cpp[build=cpu*]"]),
    Package(["ollama"], ["ollama[build=cpu*]"]),
]


def program(name):
    """Its path. The machine's own copy comes first."""
    package = next(package for package in PACKAGES if name in package.programs)
    if package.is_on_system:
        return shutil.which(name, path=_system_path())
    assert package.is_cached, f"The tests need {name}. `python3 start.py test` fetches it."
    return str(package.prefix / "bin" / name)


def find_chromium():
    """The machine's own. With None, Playwright takes the one that it has fetched."""
    return next(filter(None, map(shutil.which, _CHROMIUMS)), None)


def fetch_chromium():
    """conda-forge has none. A container's root gets Debian's, and anyone else Playwright's."""
    commands = [[sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]]
    if shutil.which("apt-get") and os.geteuid() == 0:
        install = ["install", "-qq", "--no-install-recommends", "chromium", "fonts-dejavu-core"]
        commands = [["apt-get", "update", "-qq"], ["apt-get", *install]]
    print(f"The tests need Chromium: {' '.join(commands[-1])}", file=sys.stderr)
    for command in commands:
        env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(command, check=False, stdout=subprocess.DEVNULL, env=env)


def extend_path():
    """For programs that are started by name, as onbelay starts bwrap, and pip starts git."""
    cached = [str(package.prefix / "bin") for package in PACKAGES if not package.is_on_system]
    os.environ["PATH"] = os.pathsep.join([_system_path(), *cached])


def _system_path():
    folders = [name for name in os.get_exec_path() if not Path(name).is_relative_to(CACHE)]
    debians_postgres = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
    return os.pathsep.join(dict.fromkeys([*folders, *debians_postgres]))


def install_again(name, prefix):
    """A cached program in another place, with no download. A copy would keep the old paths."""
    import rattler

    records = Path(program(name)).parents[1].glob("conda-meta/*.json")
    wanted = list(map(rattler.PrefixRecord.from_path, records))
    asyncio.run(rattler.install(wanted, prefix, CACHE / "packages", show_progress=False))
    return prefix / "bin"


async def _install(package):
    import rattler

    client = rattler.Client.default_client()
    records = await rattler.solve(
        ["conda-forge"],
        package.requirements,
        gateway=rattler.Gateway(CACHE / "index", client=client),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    names = " and ".join(package.programs)
    print(f"Fetching {names} from conda-forge (up to {megabytes:.0f} MB).", file=sys.stderr)
    await rattler.install(
        records, package.prefix, CACHE / "packages", client=client, show_progress=False
    )
    (package.prefix / "ready").touch()


def fetch_missing():
    """One that cannot be had fails the tests that need it, and no others."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "lock"):
        if not find_chromium():
            fetch_chromium()
        missing = [p for p in PACKAGES if not (p.is_on_system or p.is_cached)]
        if missing:
            print(f"The tests need programs, which go into {CACHE}.", file=sys.stderr)
        for package in missing:
            try:
                asyncio.run(_install(package))
            except Exception as error:  # rattler's errors have no common base
                cure = "Its tests will fail. Check the network, or install it yourself."
                print(f"Could not fetch {package.programs[0]}: {error}\n{cure}", file=sys.stderr)


if __name__ == "__main__":
    fetch_missing()
    os._exit(0)  # rattler can crash an interpreter that shuts down just after an install
