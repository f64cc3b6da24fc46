"""What Word works out from styles: the format of a run, and the number of a clause."""

import re
from collections import ChainMap, defaultdict
from copy import copy

from onbelay.tools.documents.numbering import ListCounter, numeral
from onbelay.tools.documents.ooxml.elements import Element, attribute_of, local_name

_STYLES = {"lowerLetter": "a", "upperLetter": "A", "lowerRoman": "i", "upperRoman": "I"}
_STYLES |= {"decimalZero": "01", "russianLower": "а", "russianUpper": "А", "hebrew1": "א"}
_STYLES |= {"arabicAlpha": "أ", "arabicAbjad": "ا", "ganada": "가", "thaiLetters": "ก"}
_STYLES |= {"aiueo": "ア", "aiueoFullWidth": "ア", "iroha": "イ", "irohaFullWidth": "イ"}
_STYLES |= {"decimalEnclosedCircle": "①", "decimalEnclosedCircleChinese": "①"}
_STYLES |= {"ideographTraditional": "甲", "japaneseCounting": "一"}
_STYLES |= {f"{a}Counting{b}": "一" for a in ("chinese", "taiwanese") for b in ("", "Thousand")}
_MOST_STYLES = 20  # that are based on each other
_OFF = ("0", "false", "off")
_RUN_SETTINGS = [
    f"{{*}}{name}"
    for name in ("rStyle", "rFonts", "vanish", "vertAlign", "position", "sz", "strike", "dstrike")
]


def value_of(element: Element, *path: str) -> str | None:
    """The `w:val` of a descendant."""
    for step in path:  # several times as quick as `find`
        if (element := next(element.iterchildren(f"{{*}}{step}"), None)) is None:
            return None
    return attribute_of(element, "val")


def is_on(element: Element) -> bool:
    return element is not None and attribute_of(element, "val") not in _OFF


def index_children(root: Element, tag: str, key: str) -> dict[str, Element]:
    found = () if root is None else root.iterfind(f"{{*}}{tag}")
    return {attribute_of(one, key): one for one in found}


def _read_run_settings(holder: Element) -> dict[str, str]:
    found = {}
    for properties in holder.iterchildren("{*}rPr"):
        for one in properties.iterchildren(*_RUN_SETTINGS):
            if (name := local_name(one)) != "rFonts":
                found[name] = attribute_of(one, "val") or "1"
            elif font := attribute_of(one, "ascii"):
                found[name] = font
    return found


class Styles:
    def __init__(self, root: Element) -> None:
        self._styles = index_children(root, "style", "styleId")
        self._formats: dict[tuple[str | None, ...], dict[str, str]] = {}

    def format_of(self, run: Element, paragraph_style: str | None) -> dict[str, str]:
        """The settings that change what a run says, from itself and from its styles."""
        own = _read_run_settings(run)
        key = own.get("rStyle"), paragraph_style
        if key not in self._formats:
            styles = [style for name in key for style in self.inheritance(name)]
            self._formats[key] = dict(ChainMap(*map(_read_run_settings, styles)))
        return {name: to for name, to in (self._formats[key] | own).items() if to not in _OFF}

    def inheritance(self, name: str | None) -> list[Element]:
        """A style, and those that it is based on."""
        found: list[Element] = []
        while name in self._styles and len(found) < _MOST_STYLES:
            found.append(self._styles[name])
            name = value_of(found[-1], "basedOn")
        return found


class Numbering:
    """Gives each paragraph its number or bullet. It must see them in their order."""

    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._lists = index_children(root, "num", "numId")
        self._definitions = index_children(root, "abstractNum", "abstractNumId")
        self._counters: dict[Element, ListCounter] = defaultdict(ListCounter)
        self._begun: set[tuple[str, int]] = set()

    def fork(self) -> "Numbering":
        """A copy that counts on from here, and leaves this one as it is."""
        other = copy(self)
        other._counters = defaultdict(ListCounter, {k: copy(c) for k, c in self._counters.items()})
        other._begun = set(self._begun)
        return other

    def mark(self, paragraph: Element) -> str:
        if next(paragraph.iterchildren("{*}pPr"), None) is None:
            return ""
        holders = [paragraph, *self._styles.inheritance(value_of(paragraph, "pPr", "pStyle"))]
        name, depth = (
            next(filter(None, (value_of(one, "pPr", "numPr", key) for one in holders)), "0")
            for key in ("numId", "ilvl")
        )
        if (definition := self._find_definition(name)) is None:
            return ""
        overrides = index_children(self._lists[name], "lvlOverride", "ilvl")
        levels = index_children(definition, "lvl", "ilvl")
        levels |= {n: own for n, o in overrides.items() if (own := o.find("{*}lvl")) is not None}
        if depth not in levels:
            return ""
        if value_of(levels[depth], "numFmt") == "bullet":
            return "-"
        level, counter = int(depth), self._counters[definition]
        restart = value_of(overrides[depth], "startOverride") if depth in overrides else None
        restarts = restart is not None and (name, level) not in self._begun
        counter.advance(level, int(restart or value_of(levels[depth], "start") or 0), restarts)
        self._begun.add((name, level))
        is_legal = levels[depth].find("{*}isLgl") is not None

        def number(place: re.Match[str]) -> str:
            own = levels.get(str(int(place[1]) - 1), levels[depth])
            style = "1" if is_legal else _STYLES.get(value_of(own, "numFmt") or "", "1")
            count = counter.at(int(place[1]) - 1, int(value_of(own, "start") or 0))
            return "" if value_of(own, "numFmt") == "none" else numeral(count, style)

        return re.sub(r"%(\d)", number, (value_of(levels[depth], "lvlText") or "")[:255])

    def _find_definition(self, name: str) -> Element:
        if name not in self._lists:
            return None
        definition = self._definitions.get(value_of(self._lists[name], "abstractNumId") or "")
        if definition is not None and (link := value_of(definition, "numStyleLink")):
            linked = (d for d in self._definitions.values() if value_of(d, "styleLink") == link)
            return next(linked, None)
        return definition
