"""What a short note states, so that a newer one about the same thing can supersede it.

The rules are narrow, since hiding a fact that still holds is worse than showing two.
"""

import re
from dataclasses import dataclass

_LONGEST = 200
_CHANGE = re.compile(
    r"(?i)^(?:actually|update|correction|as of today)[,:]? |\bfrom now on\b,?|"
    r"\b(?:now|currently|these days|instead)\b|(?:(?<=^the )|(?<=^my )|(?<=^our ))new\b|现在|目前"
)
_MOVED = re.compile(
    r"(?i)\b(?:(?:has|have|was|were|is) )?(?:been )?(?:moved|changed|switched|updated|raised|"
    r"lowered|rescheduled|postponed) to\b|改[为成]"
)
_STATEMENT = re.compile(
    r"(?i)(?!(?:note|to-?do|reminder|idea|tip|fact):)(?:the )?(?P<subject>.+?)"
    r"(?: (?:is|are|am|(?P<verb>live|work|cost|start|end|run|listen|expire|open|close|meet|report|"
    r"deploy|sit|prefer|use)s?) |(?P<listed>: |：)| ?= ?|是)(?P<rest>.+)"
)
_UNCLEAR = re.compile(r"(?i)[.;。] ?[A-Z]\w+ |\b(?:and|also|not|no|never)\b|n't|不")
_ONE_VALUE = re.compile(
    r"(?i)(?:\bfavou?rite .*|pass(?:word|phrase)|\b(?:code|pin|name|address|number|e-?mail|port|"
    r"url|version|deadline|manager|boss|owner|lead|landlord|contact|colou?r|language|currency|zone|"
    r"branch|format|editor|region|limit)|密码|地址|名字|电话)$"
)
_LEAD = re.compile(r"(?i)^(?:(?:in|on|at|to|by|for|every) )+")
_TIME = re.compile(
    r"(?i:\b(?:mon|tues|wednes|thurs|fri|satur|sun)day|\d:\d\d|\d ?[ap]m\b|\d{4}-\d\d-)|"
    r"\b(?:(?:Jan|Febr)uary|March|April|May|Ju(?:ne|ly)|August|October|(?:Sept|Nov|Dec)ember)\b"
)
_DATE = re.compile(r"\d{4}-\d\d-|\d\w* [A-Z][a-z]{2}|[A-Z][a-z]{2,}(?<!day) \d")
_ITEM = r"""(?:\S*[\d@/]\S*(?: ?[ap]m\b)?|\b[A-Z][\w'-]*|["`“].*["`”])"""
_VALUE = re.compile(rf"{_ITEM}(?: {_ITEM})*")
_PREFERENCE = re.compile(
    r"(?i)^(?:please )?(?:always|never|from now on|call me|don't|do not)\b|"
    r"^请?(?:以后|总是|始终|不要)|"
    r"\b(?:i|we)(?: always| usually| now| would|'d)? (?:prefer|rather)\b|"
    r"^i (?:like|want) (?:\w+ ){0,2}(?:answers|replies)|^我们?(?:更|比较)?(?:喜欢|希望)"
)
_MANNER = re.compile(
    r"(?i)^(?:(?:please|always|never|from now on,?|don't|do not) )*(?:answer|reply|respond|speak|"
    r"be|write in|use (?:bullet|emoji|metric|british|american)\w*|call me|address me)\b|"
    r"\b(?:answers|replies|responses|bullet points)\b|回答|回复|叫我"
)
_SETTING = re.compile(
    r"^(?i:(?:(?:please|always) )*(?:(?P<name>call me)|(?:answer|reply|respond|write|speak)"
    r"(?: to me)?(?: in)?)) (?P<rest>[A-Z]\w+)$"
)


@dataclass(frozen=True)
class Statement:
    topic: str
    """Its subject and verb."""
    rest: str
    announces_change: bool
    has_one_value: bool
    is_exclusive: bool = False
    """Whether its verb takes one value at a time. One can work on Monday and also on Friday."""
    is_definite: bool = False
    """Whether it is about "the" thing, of which there is one."""

    @classmethod
    def of(cls, text: str) -> "Statement | None":
        if text[_LONGEST:]:
            return None
        changes = bool(_CHANGE.search(text) or _MOVED.search(text))
        plain = _MOVED.sub(lambda m: "is" if m[0].isascii() else "是", _CHANGE.sub("", text))
        plain = " ".join(plain.split()).rstrip(".!。")
        if setting := _SETTING.match(plain):
            return cls(
                "call me" if setting["name"] else "answer in", setting["rest"], changes, True
            )
        if not (found := _STATEMENT.fullmatch(plain)) or _UNCLEAR.search(plain):
            return None
        subject, verb, rest = found["subject"].casefold(), found["verb"] or "", found["rest"]
        bare = " " not in rest or _VALUE.fullmatch(rest)
        single = bool(not verb and bare and _ONE_VALUE.search(subject))
        exclusive = not found["listed"] and verb.lower() in ("", "cost", "expire", "live")
        return cls(
            f"{subject}|{verb.lower()}",
            rest,
            changes,
            single,
            exclusive,
            plain.lower().startswith("the "),
        )

    def supersedes(self, older: "Statement") -> bool:
        if self.topic != older.topic:
            return False
        if self.has_one_value and older.has_one_value:
            return True
        (frame, values), (old_frame, old_values) = self._parts(), older._parts()
        if self.announces_change:
            one_word = " " not in self.rest + older.rest and not re.search(
                r"\d", self.rest + older.rest
            )
            return one_word or (bool(values) and frame == old_frame)
        if not (self.is_exclusive and older.is_exclusive and frame == old_frame and values):
            return False
        if self.topic.endswith("|live"):
            return frame == "name"
        if frame == "time":  # one event has one date, but a class may be on several weekdays
            return self.is_definite and all(map(_DATE.search, values + old_values))
        # "The rent is 900 in 2024" does not end with "950 in 2025".
        is_amount = self.rest.startswith(values[0]) and frame.startswith("figure")
        unit, old_unit = (re.sub(r"[\d.,]", "", value) for value in (values[0], old_values[0]))
        return is_amount and unit == old_unit and values[1:] == old_values[1:]

    def _parts(self) -> tuple[str, list[str]]:
        """The rest with each value replaced by its kind, and the values."""

        def kind(value: re.Match[str]) -> str:
            figure = re.search(r"\d", value[0])
            return "time" if _TIME.search(value[0]) else "figure" if figure else "name"

        bare = _LEAD.sub("", self.rest)
        return _VALUE.sub(kind, bare), _VALUE.findall(bare)


def is_preference(text: str) -> bool:
    return bool(_PREFERENCE.search(text[:_LONGEST]))


def is_standing(text: str) -> bool:
    """Whether a preference is about every answer, whatever the goal."""
    return bool(_MANNER.search(text)) and not re.search(r"(?i)\b(?:if|when|e-?mails?)\b", text)
