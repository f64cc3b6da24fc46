"""What stands inside a paragraph of a Word document."""

from collections.abc import Callable, Iterator
from itertools import groupby

from onbelay.tools.documents.formatting import SYMBOL_FONTS, decode_symbols, to_subscript
from onbelay.tools.documents.ooxml.blocks import Piece, raise_pieces, strike_pieces, text_piece
from onbelay.tools.documents.ooxml.elements import Element, attribute_of, local_name
from onbelay.tools.documents.ooxml.word_styles import Styles, is_on, value_of

_SIGNS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_SKIPPED = {"pPr", "rPr", "sdtPr", "sdtEndPr", "rubyPr", "rt", "del", "moveFrom"}
_MATH = {"num": "({})/", "den": "({})", "sup": "^({})", "sub": "_({})", "rad": "√({})", "d": "({})"}
_Format = tuple[bool, str]
"""Whether text is struck out, and whether it is raised or lowered."""
_PLAIN = (False, "")


class RunReader:
    """Takes the paragraphs of a part in their order, as a field may span several."""

    def __init__(self, styles: Styles, describe: Callable[[Element], str]) -> None:
        """`describe` gives the mark for any other element, such as a note or a picture."""
        self._styles, self._describe = styles, describe
        self._fields: list[Element] = []

    def pieces(self, paragraph: Element) -> list[Piece]:
        found = self._walk(paragraph, value_of(paragraph, "pPr", "pStyle"), None)
        pieces = []
        for is_struck, same in groupby(found, lambda pair: pair[1][0]):
            stretch = []
            for height, level in groupby(same, lambda pair: pair[1][1]):
                own = [piece for piece, _ in level]
                for piece in own if height == "subscript" else ():
                    piece.text, piece.within = to_subscript(piece.text), "raised"
                stretch += raise_pieces(own) if height == "superscript" else own
            pieces += strike_pieces(stretch) if is_struck else stretch
        return pieces

    def _walk(
        self, parent: Element, style: str | None, within: object
    ) -> Iterator[tuple[Piece, _Format]]:
        for child in parent:
            match local_name(child):
                case "r":
                    yield from self._read_run(child, style, within)
                case "oMath" | "oMathPara":
                    yield Piece(_format_formula(child), "fixed", child), _PLAIN
                case "hyperlink" | "fldSimple":
                    yield from self._walk(child, style, child)
                case "AlternateContent" if len(child):
                    yield from self._walk(child[-1], style, within)
                case "subDoc":
                    self._describe(child)
                case name if name not in _SKIPPED:
                    yield from self._walk(child, style, within)

    def _read_run(
        self, run: Element, style: str | None, within: object
    ) -> Iterator[tuple[Piece, _Format]]:
        settings = self._styles.format_of(run, style)
        is_hidden, font = "vanish" in settings, settings.get("rFonts", "")
        is_lifted = settings.get("position", "0")[0] not in "0-" and "sz" in settings
        height = settings.get("vertAlign", "superscript" * is_lifted)
        look = "strike" in settings or "dstrike" in settings, height
        for child in run:
            inside = within if within is not None else next(iter(self._fields), None)
            match local_name(child):
                case "fldChar":
                    yield Piece(self._read_field(child), "fixed", child), _PLAIN
                case "rPr" | "instrText":
                    pass
                case "t" if child.text and not is_hidden:
                    piece = text_piece(child, "symbol" if font in SYMBOL_FONTS else inside)
                    piece.text = decode_symbols(piece.text, font)
                    yield piece, look
                case "sym" if not is_hidden:
                    code = chr(int(attribute_of(child, "char") or "20", 16))
                    yield (
                        Piece(decode_symbols(code, attribute_of(child, "font")), "sign", child),
                        look,
                    )
                case name if name in _SIGNS and not is_hidden:
                    yield Piece(_SIGNS[name], "sign", child, inside), _PLAIN
                case "ruby":
                    yield from self._walk(child, style, within)
                case _ if not is_hidden:
                    yield Piece(self._describe(child), "mark", child), _PLAIN

    def _read_field(self, sign: Element) -> str:
        """Notes where a field starts or ends. Gives the value of a form's box or list."""
        kind, form = attribute_of(sign, "fldCharType"), sign.find("{*}ffData")
        if kind == "end":
            del self._fields[-1:]
        elif kind == "begin":
            self._fields.append(sign if form is None else None)
        if form is None:
            return ""
        if (box := form.find("{*}checkBox")) is not None:
            state = box.find("{*}checked")
            return "☒ " if is_on(box.find("{*}default") if state is None else state) else "☐ "
        entries = [attribute_of(entry, "val") for entry in form.iter("{*}listEntry")]
        return "".join(entries[int(value_of(form, "ddList", "result") or 0) :][:1])


def _format_formula(element: Element) -> str:
    if (name := local_name(element)) == "del":
        return ""
    inside = (element.text or "") if name == "t" else "".join(map(_format_formula, element))
    return _MATH.get(name, "{}").format(inside) if inside else ""
