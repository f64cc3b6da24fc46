"""What a goal asks to have changed. It is read from the goal alone, before any file is seen.

The rules know English and Chinese. They only decide what may happen without asking, so a goal
that they do not understand costs a question, never a file.
"""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Literal, get_args

from onbelay.tools.errors import ToolError
from onbelay.tools.paths import Paths
from onbelay.tools.scope import Group, groups

Kind = Literal["create", "edit", "move", "delete"]
ALL_KINDS = frozenset[Kind](get_args(Kind))

_VERBS: dict[Kind, tuple[str, str]] = {
    "create": (
        "write|save|create|make(?! sure)|generate|produce|export|store|put|draft|draw|plot|chart|"
        "copy|back up|build|prepare|record|merge|combine|split|convert|output|dump|note down",
        "写|保存|存[到为入]|创建|新建|生成|导出|画|绘制|复制|备份|合并",
    ),
    "edit": (
        "edit|change|update|fix|correct|replace|set|add(?! up)|append|insert|rewrite|overwrite|"
        "modify|bump|refactor|(?:re)?format|clean|dedup\\w+|remove|delete|rename|sort|mark|enable|"
        "disable|turn|increase|decrease|raise|lower|comment|uncomment|fill|amend|repair|implement",
        "修改|更改|改[成为]|更新|修复|修正|替换|设置|添加|追加|插入|编辑|删[除掉]",
    ),
    "move": (
        "move|rename|organi[sz]e|reorgani[sz]e|sort|tidy|archive|file|put|group|arrange",
        "移动|移[到至]|重命名|改名|整理|归档|归类|放[到进入]",
    ),
    "delete": ("delete|remove|erase|purge|clean|clear|get rid of|wipe", "删[除掉]|清[理除空]|移除"),
}
_POLITE = (
    r"(?:(?:please|now|also|just|first|next|finally|kindly|(?:can|could|would|will) you|help me|"
    r"let's|go|i(?: want| need|'d like| would like)(?: you)? to|you (?:should|must))\s+)*"
)
_ASKS = re.compile(
    r"^(?:what|which|who|whom|whose|when|where|why|how|is|are|was|were|does|did|has|"
    r"do (?:we|i|you))\b|什么|哪|多少|谁|是否|几[个次]|为何"
)
_LOOKS = re.compile(
    rf"^{_POLITE}(?:read|find|show|tell|list|count|summari[sz]e|explain|describe|compare|check|"
    r"look|search|calculate|compute|analy[sz]e|give|get|sum|add up|total|review|extract|identify|"
    r"report|say|answer|work out)\b|[?？]|总结|查[找询看]|统计|列出|读|分析|计算|告诉|找出"
)
_REFUSED = re.compile(r"(?:\b(?:do not|don't|never|without)\b|不要|不得|别|请勿)(?:[^,;，；]*)")
_SENTENCE = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")
_CLAUSE = re.compile(r"[,;:]\s|\b(?:and|then)\b|^[-*\d.) ]+")
_NAME = re.compile(
    r"""["'`“‘]([^"'`”’\n]{1,200}\.[a-z]\w{0,7})["'`”’]"""
    r"|((?:(?![\u3400-\u9fff])[\w./-]){1,200}\.[a-z][a-z0-9]{0,7})(?![a-z0-9@])",
    re.IGNORECASE,
)
_DESTINATION = re.compile(
    r"(?:\b(?:to|into|as|write|overwrite|create|generate|called|named)(?: (?:the|a|new|file))*"
    r"|[到为入成至])\s*$",
    re.IGNORECASE,
)
_CONTENT = re.compile(
    r"\b(?:function|variable|class|method|key|field|column|row|line|word|entry|section|comment)s?\b"
)
_PICTURES = {".png", ".svg", ".jpg", ".jpeg"}


@dataclass(frozen=True)
class Mandate:
    kinds: frozenset[Kind] = frozenset()
    understood: bool = True
    """If not, every writing tool is offered, and every change asks."""
    existing: frozenset[str] = frozenset()
    """Files that the goal names, as it spells them. `missing` are those that it did not find."""
    missing: frozenset[str] = frozenset()
    destinations: frozenset[str] = frozenset()
    groups: tuple[Group, ...] = ()
    """What it describes for moving or deleting, if that can be told from the files' names."""

    @classmethod
    def of_goal(cls, goal: str, paths: Paths, files: list[str]) -> "Mandate":
        """`files` are the names in the workspace's overview; no content is needed."""
        kinds: set[Kind] = set()
        understood = False
        for sentence in _SENTENCE.split(goal.lower().replace("’", "'")):
            sentence = _REFUSED.sub("", sentence).strip()
            understood |= bool(_ASKS.search(sentence) or _LOOKS.search(sentence))
            kinds |= _kinds_in(sentence)
        # Names with spaces or in Chinese have no clear edges, so the known ones are looked for.
        folded = goal.casefold()
        odd = {PurePosixPath(name).name for name in files if not _NAME.fullmatch(name)}
        existing = {name for name in odd if "." in name and name.casefold() in folded}
        missing, destinations = set[str](), set[str]()
        for match in _NAME.finditer(goal):
            name = (match[1] or match[2]).removeprefix("./")
            if any(known.endswith(name) for known in existing - {name}):
                continue
            found = _exists(name, paths) or any(_is_named(file, {name}) for file in files)
            (existing if found else missing).add(name)
            lead = goal[max(match.start() - 40, 0) : match.start()]
            into = (
                "create" in kinds
                and not found
                and re.search(r"\b(?:put|save|write|store)\b.* in $", lead)
            )
            if into or _DESTINATION.search(lead):
                destinations.add(name)
        if destinations & missing and not _ASKS.search(folded) and "move" not in kinds:
            kinds.add("create")  # "summarise a.txt into b.md"
            if re.search(r"\b(?:save|write|store|output)\b", folded) and len(existing) == 1:
                kinds.discard("edit")  # "sort a.txt and save it as b.txt"
        return cls(
            frozenset(kinds),
            understood or bool(kinds),
            frozenset(existing),
            frozenset(missing),
            frozenset(destinations),
            groups(_NAME.sub("", goal), files) if kinds & {"move", "delete"} else (),
        )

    @property
    def offers(self) -> frozenset[Kind]:
        return self.kinds if self.understood else ALL_KINDS

    def names(self, path: str) -> bool:
        """Whether the goal names this existing file."""
        return _is_named(path, self.existing)

    def covers(self, kind: Kind, path: str) -> bool:
        """Whether the goal asked for this change. For a move, `path` is the source."""
        if kind == "create":
            unnamed = not self.missing and not self.destinations
            free = unnamed or PurePosixPath(path).suffix.lower() in _PICTURES
            named = _is_named(path, self.missing)
            return ("create" in self.kinds and free) or (named and bool(self.kinds))
        if kind == "edit" and _is_named(path, self.destinations):
            return bool(self.kinds & {"create", "edit"})
        groups = [g for g in self.groups if kind != "edit" and (g.suffixes or not self.existing)]
        meant = _is_named(path, self.existing) or any(group.holds(path) for group in groups)
        return kind in self.kinds and (meant or not (self.existing or groups))


DIRECT = Mandate(ALL_KINDS)
"""For a call that a person made themselves."""


def _kinds_in(sentence: str) -> set[Kind]:
    """English verbs count only where an order has them: at the start of a clause."""
    if _ASKS.search(sentence):
        sentence = "".join(re.split(r",\s+(?=and|then)|，(?=并|然后|把)", sentence, maxsplit=1)[1:])
    clauses = [clause.strip() for clause in _CLAUSE.split(sentence)]
    kinds = {kind for kind, (_, chinese) in _VERBS.items() if re.search(chinese, sentence)}
    for clause in clauses:
        meanings = {
            kind
            for kind, (english, _) in _VERBS.items()
            if re.match(rf"{_POLITE}(?:{english})(?![\w.-])", clause)
        }
        kinds |= _meant(meanings, clause) if len(meanings) > 1 else meanings
    return kinds


def _meant(meanings: set[Kind], clause: str) -> set[Kind]:
    """One can rename, remove or sort files, or things inside them."""
    if "create" in meanings:  # "put"
        into_file = re.search(r"\b(?:in|into|to) \S+\.[a-z]\w*\W*$", clause)
        return {"create"} if into_file else {"move"}
    inside = re.search(r"\b(?:from|in|inside) \S+\.[a-z]\w*", clause) or _CONTENT.search(clause)
    if inside or (clause.startswith("sort") and _NAME.search(clause)):
        return {"edit"}
    whole = _NAME.search(clause) or re.search(r"\b(?:files?|folders?|director\w+)\b|\*", clause)
    return meanings - {"edit"} if whole else meanings


def _is_named(path: str, names: frozenset[str] | set[str]) -> bool:
    return any(f"/{path}".casefold().endswith(f"/{name}".casefold()) for name in names)


def _exists(name: str, paths: Paths) -> bool:
    try:
        return (paths.root / paths.resolve(name)).exists()
    except ToolError:
        return False
