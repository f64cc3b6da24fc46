"""The words in a picture, by RapidOCR. Its models come in its wheel, so nothing is downloaded."""

import os
import threading
from functools import cache
from importlib.util import find_spec
from typing import Any

from onbelay.tools.documents.page_layout import Word

MARK = "[By OCR:]"
MISSING = "it needs OCR: pip install 'onbelay[ocr]'"
_LONGEST_SIDE = 2000  # pixels
_lock = threading.Lock()


@cache
def is_installed() -> bool:
    return find_spec("rapidocr") is not None


def recognise_words(image: Any) -> list[Word]:
    from PIL import Image, ImageOps

    upright = ImageOps.exif_transpose(image).convert("RGBA")
    upright.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    on_white = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright)
    with _lock:
        found = _load_engine()(on_white.convert("RGB"))
    if not found.txts:
        return []
    return [
        Word(text, box[:, 0].min(), box[:, 0].max(), box[:, 1].min(), box[:, 1].max())
        for text, box in zip(found.txts, found.boxes, strict=True)
    ]


@cache
def _load_engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical"})
