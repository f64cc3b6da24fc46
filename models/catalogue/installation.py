"""What an install from a bundle has brought along, and whether downloads are allowed."""

import os
import sys
from pathlib import Path

BUNDLED = Path(sys.prefix, "share", "onbelay")
"""Written by a bundle's install.py: `models/`, and a file `default` with a model's name."""


def bundled_default() -> str | None:
    file = BUNDLED / "default"
    return file.read_text("utf-8") if file.exists() else None


def bundled_models() -> list[str]:
    return sorted(path.stem for path in BUNDLED.glob("models/*.gguf"))


def why_offline() -> str | None:
    setting = os.environ.get("HF_HUB_OFFLINE", "")
    if setting.upper() in ("1", "ON", "YES", "TRUE"):
        return "--offline or HF_HUB_OFFLINE forbids downloads"
    if not setting and bundled_default():
        return "an installed bundle downloads nothing unless HF_HUB_OFFLINE=0"
    return None
