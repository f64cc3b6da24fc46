"""What kind of work a job takes. It chooses a strategy, and grants nothing."""

from typing import Literal

Approach = Literal[
    "find_fact",
    "calculate",
    "write_text",
    "summarise",
    "word_frequency",
    "analyse",
    "draw_chart",
    "list_files",
    "each_file",
    "follow_chain",
    "follow_until",
    "recall_run",
]
EditKind = Literal[
    "change",
    "add",
    "remove",
    "several",
    "sort",
    "replace_all",
    "fix_bug",
    "write_test",
]
