"""Reading a goal in English or Chinese: its clauses, what each orders, and the files it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

Kind = Literal["create", "edit", "move", "delete"]
Role = Literal["subject", "source", "destination", "spared"]

_VERBS: dict[Kind, tuple[str, str]] = {
    "create": (
        "write|save|create|make(?! sure)|generate|produce|export|store|put|draft|draw|plot|chart|"
        "copy|back up|build|prepare|record|merge|combine|split|convert|output|dump|stick|paste|"
        "(?:note|jot)(?: \\w+){0,3} down",
        "写|保存|存[到为入]|创建|新建|生成|导出|画|绘制|复制|备份|合并",
    ),
    "edit": (
        "edit|change|update|fix|correct|replace|set|add|append|insert|rewrite|overwrite|"
        "modify|bump|refactor|(?:re)?format|clean|dedup\\w+|remove|delete|rename|sort|mark|enable|"
        "disable|turn|increase|decrease|raise|lower|comment|uncomment|fill|amend|repair|implement|"
        "drop|swap|switch|strip|adjust|reduce|reorder|(?:cross|tick) off|get rid of",
        "修改|更改|改[成为]|更新|修复|修正|替换|设[置为成]|添加|追加|插入|编辑|删[除掉]",
    ),
    "move": (
        "move|rename|organi[sz]e|reorgani[sz]e|sort|tidy|archive|file|put|group|arrange",
        "移动|移[到至]|重命名|改名|整理|归档|归类|放[到进入]",
    ),
    "delete": ("delete|remove|erase|purge|clean|clear|get rid of|wipe", "删[除掉]|清[理除空]|移除"),
}
_POLITE = (
    r"(?:(?:please|now|also|just|first|next|finally|kindly|(?:can|could|would|will) you|help me|"
    r"let's|go|i(?: want| need|'d like| would like)(?: you)? to|you (?:should|must)|"
    r"(?:remember|be sure) to|in(?:side)? \S+\.\w+)\s+)*"
)
_ASKS = re.compile(
    r"^(?:what|which|who|whom|whose|when(?! (?:you|done|finished|that)\b)|where|why|how|is|are|was|"
    r"were|does|did|has|do (?:we|i|you))\b|什么|哪|多少|谁|是否|几[个次]|为何"
)
_TELL = "show|tell|list|count|summari[sz]e|explain|describe|compare|calculate|compute|give|sum"
_LOOKS = re.compile(
    rf"^{_POLITE}(?:{_TELL}|read|find|check|look|search|analy[sz]e|get|add|total|review|extract|"
    r"identify|report|say|answer|work out|top|number|average|avg|best|most|\w+est)\b|"
    r"^(?!(?:can|could|would|will) you\b).*[?？]|"
    r"总结|查[找询看]|统计|列出|读|分析|计算|告诉|找出"
)
_TELLS = re.compile(rf"{_POLITE}(?:{_TELL}|find)\b")
# These shape the answer, or add up numbers, though their verbs could change a file.
_ABOUT_THE_ANSWER = re.compile(
    r"(?:sort|format|turn|group|arrange|convert|put) "
    r"(?:them|it|these|the (?:answer|results?|list))\b(?!.*(?:\bfiles?\b|folder|\.[a-z]))|\w+\W*$"
)
_ARITHMETIC = re.compile(
    r"\badd (?:up\b|.*\b(?:up|together)\W*$|"
    r"(?:all )?the (?:amount|number|value|figure|price)s\b(?!.* to ))"
)
_MAKES = re.compile(
    r"\b(?:show|give|want|need|like)(?: me| us)? an? (?:\w+ ){0,2}(?:chart|graph|plot)\b|"
    r"\b(?:in|into|to|as) a (?:new|separate) file\b|^add an? (?:new )?(?:readme|licen[cs]e|file)\b|"
    r"^(?:summari[sz]e|translate|extract)\b.* (?:in|(?<!according ))to \S+\.[a-z]"
)
_CHINESE_NOUNS = re.compile("设置|更新|修改|更改|备份|归档")
_REFUSES = re.compile(
    r"(?:\b(?:do not|don't|never|without)\b|\b(?:except|apart from|other than|but not)\b|"
    r"\b(?:leave|keep) (?=\S+\.[a-z])|不要|不得|(?<![级类分区特性个识告差])别(?![的人])|请勿|除了)"
)
_SENTENCE = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
_CLAUSE = re.compile(r"[,;:]\s|\b(?:and|then)\b|^[-*\d.) ]+|[，；]|并且?(?<!合并)|然后", re.I)
_NAME = re.compile(
    r"""["'`“‘]([^"'`”’\n]{1,200}\.[a-z]\w{0,7})["'`”’]"""
    r"|((?:(?![\u3400-\u9fff])[\w./-]){1,200}\.[a-z][a-z0-9]{0,7})(?![a-z0-9@])",
    re.IGNORECASE,
)
_DESTINATION = re.compile(
    r"(?:\b(?:to|into|as|write|overwrite|create|generate|make|called|named)(?: (?:the|a|new|file))*"
    r"|\b(?:put|save|write|store|record|stick|paste|jot|note(?! that))\b.* in"
    r"|^(?:pop|place|leave|log|list|keep|drop) (?:it|them|that|those) in|[到为入成至])\s*$"
)
_SOURCE = re.compile(
    r"(?:\b(?:according to|based on|using|similar to|like|as in|compare\b.*|"
    r"(?:listed|given|described) in)|根据|按照)\s*$"
)
_CONTENT = re.compile(
    r"\b(?:function|variable|class|method|key|field|column|row|line|word|entry|section|comment)s?\b"
)


@dataclass(frozen=True)
class Clause:
    kinds: frozenset[Kind]
    loose: bool
    """Its verb could mean files, or things inside them."""
    looks: bool
    names: list[tuple[str, Role]]


def clauses(goal: str) -> Iterator[Clause]:
    goal = re.sub(r"(?i)\b(?:don't|do not) forget to ", "", goal.replace("’", "'"))
    for sentence in map(str.strip, _SENTENCE.split(goal)):
        lowered = sentence.lower()
        looks = bool(_ASKS.search(lowered) or _LOOKS.search(lowered))
        # A question orders nothing, up to a further clause: "…, and save it".
        turn = re.search(r",\s+(?=and|then)|，(?=并|然后|把)|$", lowered)
        asked = turn.start() if turn and _ASKS.search(lowered) else 0
        yield Clause(frozenset(), False, looks, list(_names(sentence[:asked])))
        for part in re.split(r"(?<=[,;，；])(?!\d| ?[\w/-]+\.[a-z])", sentence[asked:]):
            refusal = _REFUSES.search(part.lower())
            cut = refusal.start() if refusal else len(part)
            for text in _pieces(part[:cut]):
                kinds, loose = _orders(text.lower(), lowered)
                yield Clause(frozenset(kinds), loose, False, list(_names(text)))
            yield Clause(frozenset(), False, False, [(n, "spared") for n, _ in _names(part[cut:])])


def without_names(goal: str) -> str:
    return _NAME.sub("", goal)


def is_plain_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def _pieces(text: str) -> list[str]:
    """In "fix a.txt and b.txt", the second name belongs to the first clause."""
    pieces: list[str] = []
    for piece in (piece.strip(" ,;，；") for piece in _CLAUSE.split(text)):
        if pieces and _NAME.match(piece):
            pieces[-1] += f" and {piece}"
        elif piece:
            pieces.append(piece)
    return pieces


def _names(text: str) -> Iterator[tuple[str, Role]]:
    for match in _NAME.finditer(text):
        lead = text[max(match.start() - 80, 0) : match.start()].lower()
        role: Role = "destination" if _DESTINATION.search(lead) else "subject"
        yield (match[1] or match[2]).removeprefix("./"), "source" if _SOURCE.search(lead) else role


def _orders(clause: str, sentence: str) -> tuple[set[Kind], bool]:
    """English verbs count only where an order has them: at the start of a clause."""
    chinese = _CHINESE_NOUNS.sub("", clause) if _LOOKS.search(clause) else clause
    kinds = {kind for kind, (_, verbs) in _VERBS.items() if re.search(verbs, chinese)}
    if _MAKES.search(clause):
        return kinds | {"create"}, False
    if _ARITHMETIC.search(clause) or (_TELLS.match(sentence) and _ABOUT_THE_ANSWER.match(clause)):
        return kinds, False
    kinds |= {
        kind
        for kind, (verbs, _) in _VERBS.items()
        if re.match(rf"{_POLITE}(?:{verbs})(?![\w.-])", clause)
    }
    if len(kinds) < 2 or not clause.isascii():
        return kinds, {"edit", "delete"} <= kinds
    # One can rename, remove or sort files, or things inside them.
    if "create" in kinds:  # "put"
        into_file = re.search(r"\b(?:in|into|to) \S+\.[a-z]", sentence[sentence.find("put") :])
        return {"create" if into_file else "move"}, False
    inside = re.search(r"\b(?:from|in|inside) \S+\.[a-z]\w*", clause) or _CONTENT.search(clause)
    if inside or (clause.startswith("sort") and _NAME.search(clause)):
        return {"edit"}, False
    whole = _NAME.search(clause) or re.search(r"\b(?:files?|folders?|director\w+)\b|\*", clause)
    return (kinds - {"edit"}, False) if whole else (kinds, True)
