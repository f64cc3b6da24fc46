"""The machine that a bundle is for."""

import platform
import re
import sys
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Self

from onbelay.tools.errors import SetupError

_V3 = {
    "SSE42": "sse4_2",
    "AVX": "avx",
    "AVX2": "avx2",
    "FMA": "fma",
    "F16C": "f16c",
    "BMI2": "bmi2",
}
LEVELS = {
    "x86-64-v2": {"SSE42": "sse4_2"},
    "x86-64-v3": _V3,
    "x86-64-v4": _V3 | {"AVX512": "avx512f avx512cd avx512vl avx512dq avx512bw"},
    "armv8": {},
}
"""The engine's build options, with what Linux calls the instructions that they use."""
MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_SYSTEMS = {"linux": "Linux", "macosx": "Darwin", "win": "Windows"}
_WHEEL = re.compile(
    r"llama_cpp_python-(?P<version>[^-+]+)[^-]*-(?:\d\w*-)?(?P<python>[\w.]+)-\w+-(?P<tags>"
    r"(?:many|musl)?(?P<system>linux|macosx|win)[\w.]*?(?P<machine>x86_64|amd64|aarch64|arm64))\.whl"
)
_OLDEST_GLIBC = 28  # of the wheels that onbelay needs


@dataclass(frozen=True)
class Target:
    python: str
    system: str
    machine: str
    level: str | None
    """None for a supplied engine, of which nobody has said it."""
    glibc: str | None
    engine: Path | None = None
    platforms: tuple[str, ...] = ()
    """For pip, if it is not this machine's."""

    @classmethod
    def of(cls, python: str | None, level: str | None, engine: Path | None) -> Self:
        chosen = re.fullmatch(r"(3\.(\d+))(\.\d+)?", python or "{}.{}".format(*sys.version_info))
        if not chosen or not 11 <= int(chosen[2]) <= 13:
            raise SetupError(f"{python} is no Python that onbelay runs on. Give 3.11 to 3.13.")
        here = platform.machine().lower()
        system, machine = platform.system(), MACHINES.get(here, here)
        library, glibc = platform.libc_ver()
        glibc, tags = glibc * (library == "glibc"), list[str]()
        if engine:
            system, machine, glibc, tags = _platform_of(engine, chosen[1])
        else:
            level = level or ("x86-64-v3" if machine == "x86_64" else "armv8")
        fitting = [name for name in LEVELS if name.startswith("x86") == (machine == "x86_64")]
        if level and level not in fitting:
            raise SetupError(f"{level} is no level for {machine}. Use one of {', '.join(fitting)}.")
        return cls(chosen[1], system, machine, level, glibc or None, engine, tuple(tags))

    @property
    def flags(self) -> list[str]:
        return " ".join(LEVELS[self.level].values()).split() if self.level else []

    @property
    def markers(self) -> dict[str, str]:
        """What the conditions on a package's requirements see there."""
        spelled = {("Windows", "x86_64"): "AMD64", ("Darwin", "aarch64"): "arm64"}
        return {
            "python_version": self.python,
            "python_full_version": f"{self.python}.0",
            "platform_system": self.system,
            "platform_machine": spelled.get((self.system, self.machine), self.machine),
            "sys_platform": "win32" if self.system == "Windows" else self.system.lower(),
            "os_name": "nt" if self.system == "Windows" else "posix",
        }

    def __str__(self) -> str:
        glibc = f", glibc {self.glibc} or later" * bool(self.glibc)
        return f"Python {self.python} on {self.system} ({self.level or self.machine}{glibc})"


def _platform_of(engine: Path, python: str) -> tuple[str, str, str, list[str]]:
    wheel, wanted = _WHEEL.fullmatch(engine.name), version("llama-cpp-python")
    if not wheel or wheel["version"] != wanted:
        raise SetupError(f"{engine.name} is no wheel of llama-cpp-python {wanted}. Give that.")
    if not {"py3", f"cp{python.replace('.', '')}"} & set(wheel["python"].split(".")):
        raise SetupError(f"{engine.name} is not for Python {python}. Set --python to match it.")
    machine, tags, glibc = wheel["machine"], wheel["tags"].split("."), ""
    if wheel["system"] == "macosx":
        tags.append(f"macosx_14_0_{machine}")
    elif wheel["system"] == "linux" and "musl" not in wheel["tags"]:
        newest = max([_OLDEST_GLIBC, *map(int, re.findall(r"manylinux_2_(\d+)", engine.name))])
        tags += [f"manylinux_2_{minor}_{machine}" for minor in range(newest, 4, -1)]
        tags, glibc = [*tags, f"manylinux2014_{machine}"], f"2.{newest}"
    return _SYSTEMS[wheel["system"]], MACHINES.get(machine, machine), glibc, tags
