"""Fonts whose letters are other signs: an m in Symbol is the µ of µg, and ü in Wingdings a tick."""

from mammoth.docx.dingbats import dingbats

FONTS = frozenset(font for font, _ in dingbats)


def as_shown(text: str, font: str) -> str:
    if font not in FONTS:
        return text
    codes = (ord(sign) - 0xF000 if "\uf000" <= sign <= "\uf0ff" else ord(sign) for sign in text)
    return "".join(chr(dingbats.get((font, code), code)) for code in codes)
