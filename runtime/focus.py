"""Choosing the few tools that a goal can use. Each other one costs tokens and tempts the model."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from onbelay.runtime.prompt.overview import Overview
from onbelay.tools.mandate import Mandate
from onbelay.tools.text import stems
from onbelay.tools.tool import Tool

MOST_DESCRIBED = 6
_CUES = {
    "report": r"(?:write|make|create|prepare|produce|generate|draft)\b[^.?!]{0,40}\breport\b|报告",
    "chart": r"chart|(?:^|\b(?:an?|and|then|please|you|bar|line) )plot\b|"
    r"\bgraph|diagram|visuali[sz]|\.png|\.svg|图",
    "several": r"\b(?:and|or|both|each|every|all|also|plus|then|versus|vs|compare|between|twice|"
    r"respectively|as well)\b|[,;&\n]|[.?!] +\S|\d ?(?:-|to|through) ?\d|[^\x00-\u024f’“”]",
    "trouble": r"fail|wrong|crash|problem|broke|n't (?:finish|work|start|run)|失败|出错|崩溃",
    "page": r"\bpages?\b|页",
    "words": r"\bwords?\b|frequen|词",
    "summary": r"summar|\bgist\b|总结|摘要|概括",
    "command": r"command|shell|terminal|\b(?:grep|sed|wc)\b|命令",
    "listing": r"\bfiles\b|folder|director|\b(?:\w+est|which) file\b|文件",
    "superlative": r"\b(?:\w+est|most recent) files?\b|how many (?:\S+ )?files|最[大新]的?文件",
    "condition": r"\b(?:if|unless|provided|in case)\b|如果|除非|若",
    "by_content": r"mention|contain|listed|according|\b(?:about|that|which\w*|whose|one of)\b|"
    r"包含|提到",
    "by_text": r"\b(?:mention\w*|contain\w*|one of th[eo]se|whichever)\b|包含|提到",
    "value_elsewhere": r"\b(?:the|its|their|my|our) (?:new|right|correct|latest|current|usual|"
    r"agreed|updated|proper)\b|新的|正确的",
    "mechanical": r"\bsort|alphabet|duplicate|\b(?:merge|combine|concatenate)\b|排序|去重|合并",
    "counting": r"how (?:many|often)|\bcount\b|多少[次条行]|几[次条行]",
    "total": r"\b(?:total|overall|altogether|in all|combined)\b|一共|总[共计额]|合计",
    "time": r"\b(?:today|tomorrow|yesterday|now|last|this|next|past|recent\w*|ago|since|until|due|"
    r"overdue|current\w*|upcoming|old\w*|age|expire\w*|still|how long|"
    r"(?:\d+|many|few|two|three|six) (?:day|week|month|year)s|"
    r"jan|feb|mar|apr|may|jun|jul|aug|sept?|oct|nov|dec|\w+(?:uary|ember|ober|day)|march|april|"
    r"ju(?:ne|ly)|august|q[1-4]|quarter|ytd|so far)\b|[天日周月年]|最近|目前|现在|[过到逾]期",
    "adding": r"^(?:\w+ ){0,2}(?:add|append)\b|添加|追加",
    "placed": r"\b(?:after|before|under|above|below|top|start|beginning|section|column|each|every|"
    r"and (?:then )?(?:remove|change|replace|delete|set|fix|update))\b|前|后面|开头",
    "chain": r"\bfollow\b(?![- ]?ups?\b)|\b(?:keep (?:following|going)|chain|trail|and so on)\b|"
    r"\b(?:points?|leads?) to (?:the next|another)|\b(?:names?|gives?|of) the next\b|顺着|下一个",
    "remember": r"(?:^|[.,;] |\b(?:and|then|please) )(?:remember|memori[sz]e)\b(?! to\b)(?!.*\?)|"
    r"记住(?!了)",
    "recall": r"\b(?:last time|earlier run|previous(?:ly| run)|you (?:remember|recall|told|said|"
    r"found|wrote|made|did)|did you|did i (?:tell|ask|say)|i (?:told|asked) you)\b|上次|记得",
    "analysis": r"analy[sz]|anomal|unusual|outlier|suspicious|\bodd\b|\bway off\b|分析|异常",
}


def cues(goal: str) -> set[str]:
    return {cue for cue, pattern in _CUES.items() if re.search(pattern, goal, re.IGNORECASE)}


def facts_of(goal: str, mandate: Mandate, overview: Overview) -> set[str]:
    """The names that built-in tools give in `needs`, for as far as they hold."""
    facts = cues(goal) | set(mandate.offers) | {"python", "query"}
    changing = bool(mandate.offers - {"create"})
    suffixes = {name.rpartition(".")[2].lower() for name in mandate.missing | mandate.destinations}
    if overview.has_tables:
        facts.add("table")
        facts |= {"export"} if "csv" in suffixes else set()
    if overview.documents or changing or not overview.complete:
        facts.add("text")
    if "mechanical" in facts and not overview.has_tables:
        facts.add("command")
    if not overview.complete:
        facts.add("listing")
    if suffixes - {"md", "txt", "png", "svg"}:
        facts.discard("report")
    if {"table", "report"} <= facts:
        facts.discard("chart")
    else:
        facts.add("plain_file")
    return facts


def most_relevant(tools: Sequence[Tool], goal: str) -> list[Tool]:
    """The tools to describe in full.

    If the goal shares no word with any tool, nothing can be left out.
    """
    if len(tools) <= 2 * MOST_DESCRIBED:
        return list(tools)
    scores = {tool: sum(hits.values()) for tool, hits in shared_words(tools, goal).items()}
    best = set(
        sorted(filter(scores.get, tools), key=scores.__getitem__, reverse=True)[:MOST_DESCRIBED]
    )
    return [tool for tool in tools if tool in best or tool.required or not best]


def shared_words(tools: Sequence[Tool], goal: str) -> dict[Tool, dict[str, float]]:
    """For each tool, the words that it shares with the goal, weighed by how few tools have them."""
    texts = {tool: _words(f"{tool.name} {tool.description}") for tool in tools}
    spread = Counter(word for text in texts.values() for word in text)
    wanted = _words(goal)
    return {
        tool: {
            word: math.log(len(tools) / spread[word])
            for word in text
            # An id such as ORD12 points to the tools about orders.
            if any(given == word or _abbreviates(given, word) for given in wanted)
        }
        for tool, text in texts.items()
    }


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)  # getOrder
    return {*stems(spaced), *re.findall(r"how \w+", text.lower())}


def _abbreviates(given: str, word: str) -> bool:
    letters = re.fullmatch(r"([a-z]{3,})\d+", given)
    return bool(letters and word.startswith(letters[1]))
