"""The grammar of a condition on files. A small model makes up folders, so it has the real ones."""

from collections.abc import Collection, Iterable

from onbelay.runtime.prompt.forms import one_of
from onbelay.tools.access.permissions import lineage

_MOST_FOLDERS = 200
_RULES = r"""
CONDITION: TEST ((" AND " | " OR ") TEST)* ORDER? ";" | "TRUE" ORDER? ";"
TEST: "NOT "? "("? (IN_FOLDER | FACT COMPARISON | "is_duplicate" (" = " VALUE)?) ")"?
IN_FOLDER: "folder " (("= " | "!= ") "'" FOLDER "'" | "NOT "? (FOLDER_LIKE | FOLDER_IN))
FOLDER_LIKE: "LIKE '" "%"? FOLDER "/"? "%"? "'"
FOLDER_IN: "IN ('" FOLDER ("', '" FOLDER)* "')"
FACT: "name" | "extension" | "kind" | "text" | "lines" | "bytes" | "modified" | "dated"
COMPARISON: / (=|!=|<=?|>=?|(NOT )?(LIKE|GLOB)) / VALUE | " BETWEEN " VALUE " AND " VALUE
    | " NOT"? " IN (" VALUE (", " VALUE)* ")"
VALUE: TEXT | /[0-9]+( ?[.*] ?[0-9]+)*/ | "date(" TEXT (", " TEXT)* ")" | "TRUE" | "FALSE"
ORDER: " ORDER BY " FACT / (ASC |DESC )?LIMIT -?[0-9]+( OFFSET [0-9]+)?/
TEXT: /'([^'\n]|'')*'/
FOLDER: """


def grammar_for(operations: Collection[str], others: Iterable[str], names: Iterable[str]) -> str:
    """The destination comes first, or the model takes it for the folder that the files are in."""
    paths = {step for name in names for step in lineage(name)[:-1]}
    folders = {".", *paths, *(path.rpartition("/")[2] for path in paths)}
    real = one_of(sorted(folder.replace("'", "''") for folder in folders))
    placed = one_of(f"{operation} TO " for operation in operations if operation != "delete")
    starts = f"({placed}) TEXT" + ' | "delete"' * ("delete" in operations)
    start = f'start: REPLY | {one_of(others)}\nREPLY: ({starts}) " WHERE " CONDITION'
    return start + _RULES + (real if len(folders) <= _MOST_FOLDERS else r"/([^'\n]|'')+/")
