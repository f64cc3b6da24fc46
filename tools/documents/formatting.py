"""Writing out the formats that change what text says: height, strike-outs and symbol fonts."""

import re

SYMBOL_FONTS = frozenset(["Symbol", "Webdings", "Wingdings", "Wingdings 2", "Wingdings 3"])
_RAISED = str.maketrans("0123456789+-−()n", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁽⁾ⁿ")
_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def to_superscript(text: str) -> str:
    """10 with a raised 2 must not read as 102."""
    if not re.search(r"\d", text) or "[" in text:  # as in 4th, or the mark of a note
        return text
    high = text.translate(_RAISED)
    return high if not re.search(r"[!-~]", high) else f"^({text})"


def to_subscript(text: str) -> str:
    return text.translate(_LOWERED)


def mark_struck(text: str) -> str:
    return f"[struck out: {text.strip()}]" if text.strip() else text


def decode_symbols(text: str, font: str) -> str:
    """An m in Symbol is the µ of µg, and a ü in Wingdings is a tick."""
    if font not in SYMBOL_FONTS:
        return text
    from mammoth.docx.dingbats import dingbats

    codes = (ord(sign) - 0xF000 if "\uf000" <= sign <= "\uf0ff" else ord(sign) for sign in text)
    return "".join(chr(dingbats.get((font, code), code)) for code in codes)
