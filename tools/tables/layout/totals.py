"""Telling total rows and footnotes from data. A customer may well be called Total."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.description import PLACE
from onbelay.tools.tables.engine import Database, fetch_column, fetch_row
from onbelay.tools.tables.grids import UNCALCULATED
from onbelay.tools.tables.layout.footnotes import MOST_LINES, find_remarks
from onbelay.tools.tables.values.numbers import is_number, number_sql
from onbelay.tools.text.display import some

_WORD = (
    "(?:grand |sub-? ?|overall )?total(?:s|e|es)?|sum|(?:zwischen)?summe|somme|totaal|"
    "gesamt(?:summe|ergebnis)?|[合总小]计|总和|[合總総小]計|[합총소]계|(?:eind|sub)totaal|summa|"
    "totalt|i alt|yhteensä|razem|suma|celkem|spolu|összesen|ukupno|(?:genel )?toplam|jumlah|"
    "итого|всего|разом|σύνολο|المجموع|الإجمالي|סה.כ|รวม|कुल|tổng(?: cộng)?"
)
LABEL = f"(?i)(?:{_WORD})[ :：]*"
ANY_LABEL = f"{LABEL}|(?:{_WORD})[ :(].*|.* (?:{_WORD}|ergebnis):?|all|overall"
_STATISTIC = re.compile(
    "(?i)(?:(?P<mean>average|avg|mean|durchschnitt|mittelwert|moyenne|promedio|平均值?)"
    "|(?P<median>median)|(?P<count>count)|(?P<min>min|minimum)|(?P<max>max|maximum))[ :：]*"
)
MAY_BE_A_MEAN = re.compile(r"(?i)(?:average|avg\.?|mean) .+|.+ (?:average|avg|mean):?")
"""Such as "Average price". It is one only if its figure is."""
_LABELLED = re.compile(ANY_LABEL)
_BALANCE = re.compile(r"(?i).*(?:balance|saldo|solde|kontostand).*")
_WHOLE_PART = re.compile(r"[.,]\d{1,2}(?!\d)|\D")
NAMES_TOO = ("Min", "Max")
_MOST_SUSPECTS = 2000
_TAIL = 10
Row = tuple[Any, ...]
"""Its number, then its cells."""


@dataclass(frozen=True)
class _Suspect:
    row: int
    label: str
    bare: bool
    """It has nothing but numbers beside its label."""
    gaps: bool
    """It lacks a cell that the last rows of data all have."""
    is_formula: bool = False
    """A formula in it sums up the rows above, whatever value the file holds for that."""

    @property
    def plain(self) -> bool:
        return bool(re.fullmatch(LABEL, self.label))


@dataclass(frozen=True)
class NonData:
    left_out: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    doubtful: dict[int, str] = field(default_factory=dict)
    """The rows whose label and figures disagree on whether they are totals, described."""
    summaries: list[int] = field(default_factory=list)
    """Of those left out, the ones with figures that come from the data."""


def parse_statistic(label: str) -> str | None:
    """The `mean`, `median`, `count`, `min` or `max` that a row's label names."""
    return found.lastgroup if (found := _STATISTIC.fullmatch(label)) else None


def may_be_no_data(row: Sequence[str]) -> bool:
    """A quick test, which a total, a statistic or a footnote never escapes."""
    first = [cell.strip() for cell in row[:2]]
    is_labelled = any(map(_is_a_label, first)) or bool(MAY_BE_A_MEAN.fullmatch(first[0]))
    return is_labelled or not first[0] or (len(row) > 1 and not any(map(str.strip, row[1:])))


def find_non_data(
    database: Database,
    cells: Sequence[str],
    ends: Sequence[int],
    summed: Collection[int],
) -> NonData:
    """Among the rows of the view `raw`.

    `ends` are the last rows of its sections, if it has any. `summed` are the places of the rows
    with a formula that sums up.
    """
    [count] = fetch_row(database, "SELECT count(*) FROM raw")
    last_rows = f"""SELECT row, {PLACE}, {", ".join(cells)} FROM raw
        WHERE row >= {count - _TAIL - MOST_LINES}"""
    rows = database.execute(last_rows).fetchall()
    remarks = find_remarks([(place, values) for _, place, *values in rows], _is_a_label)
    footnotes = dict(enumerate(remarks, count - len(remarks)))
    tail = [
        (row, *(None if value == UNCALCULATED else value for value in values))
        for row, _, *values in rows[::-1][len(remarks) :][:_TAIL]
    ]
    statistics = _find_statistics(tail) or _find_named_mean(database, cells, tail)
    rest = tail[len(statistics) :]
    last = int(rest[0][0] or 0) if rest else -1
    suspects = _find_suspects(database, cells, rest, summed)
    adding = _find_sums(database, cells, suspects, last, ends)
    # Among rows with no label, one may be a sum by chance.
    regular = all(suspect.row in adding for suspect in suspects if not suspect.label)
    totals, notes, doubtful = [], [], {}
    for suspect in suspects:
        row, label = suspect.row, suspect.label
        marked = suspect.gaps or suspect.bare if label else regular and last in adding
        if row in adding and (marked or suspect.is_formula or row == last or row in ends):
            totals.append(row)
        elif suspect.plain and _is_counted(row, suspects, adding, ends):
            continue
        elif suspect.plain and suspect.gaps:
            totals.append(row)
            notes.append(f'Its row "{label}" does not match the sum of the rows above.')
        elif suspect.plain and (suspect.bare or row == last):
            if row < last and len(suspects) == 1 and _is_too_small(database, cells, row):
                continue
            doubtful[row] = f'the row "{label}", which is not the sum of the others,'
        elif label and suspect.bare and label.lower() != "all" and row == last:
            notes.append(f'Its row "{label[:40]}" is not the sum of the others, so it is counted.')
    balances: dict[int, str] = {}
    unlabelled = [_Suspect(last, "?", bare=False, gaps=False)]
    if not suspects and _may_be_a_sum(rest) and _find_sums(database, cells, unlabelled, last, ()):
        label = " ".join(filter(None, rest[0][1:]))[:60]
        first = fetch_row(database, f"SELECT {', '.join(cells)} FROM raw WHERE row = 0")
        opening = " ".join(filter(None, first))[:60]
        if _BALANCE.fullmatch(label) and _BALANCE.fullmatch(opening):
            balances = {0: opening, last: label}
        else:
            doubtful[last] = f'the row "{label}", which is the sum of the others,'
    if totals:
        notes.insert(0, f"Its total {'rows are' if totals[1:] else 'row is'} left out.")
    others = {"a statistic": statistics, "a footnote": footnotes, "a balance": balances}
    for what, found in others.items():
        notes += [f"Left out as {what}: {some([t[:40] for t in found.values()], 2)}"] * bool(found)
    summaries = [*totals, *statistics, *balances]
    return NonData([*summaries, *footnotes], list(dict.fromkeys(notes))[:4], doubtful, summaries)


def _is_counted(row: int, suspects: list[_Suspect], adding: set[int], ends: Sequence[int]) -> bool:
    """Whether the next total counts this row, which shows that it is data whatever its name."""
    later = next((one for one in suspects if one.row > row and one.row in adding), None)
    if later is None or any(row <= end < later.row for end in ends):
        return False
    return len(adding) == 1 if later.is_formula else bool(later.label)


def _is_too_small(database: Database, cells: Sequence[str], row: int) -> bool:
    """Whether each number of a row is below one above it, and so cannot be their sum."""
    numbers = _numbers_sql(cells, [""])
    tests = (f"max({n}) FILTER (row = {row}) < max({n}) AND min({n}) >= 0" for n in numbers)
    found = fetch_row(database, f"SELECT {', '.join(tests)} FROM raw WHERE row <= {row}")
    return True in found and False not in found


def _numbers_sql(cells: Sequence[str], points: Sequence[str] = ".,") -> list[str]:
    """Each cell under each decimal mark, as the columns have no types yet."""
    return [f"TRY_CAST({number_sql(cell, point)} AS DOUBLE)" for cell in cells for point in points]


def _is_a_label(text: str) -> bool:
    return bool(_LABELLED.fullmatch(text) or _STATISTIC.fullmatch(text))


def _may_be_a_sum(tail: list[Row]) -> bool:
    """A quick test of a last row with no known label. The sum of two may be chance."""

    def size(value: str | None) -> int:
        digits = _WHOLE_PART.sub("", value) if value and is_number(value) else ""
        return int(digits[:30] or 0) * (-1 if value and "-" in value else 1)

    columns = ([size(value) for value in column] for column in list(zip(*tail, strict=True))[1:])
    return len(tail) > 3 and any(
        own >= sum(above) > 0 and own not in above and len(above) - above.count(0) > 2
        for own, *above in columns
    )


def _find_suspects(
    database: Database, cells: Sequence[str], tail: list[Row], summed: Collection[int]
) -> list[_Suspect]:
    last = tail[0][0] if tail else -1
    labelled = " OR ".join(f"regexp_full_match({cell}, {literal(ANY_LABEL)})" for cell in cells[:2])
    query = f"""SELECT row FROM raw WHERE row <= {last} AND ({labelled} OR {cells[0]} IS NULL)
        ORDER BY row DESC LIMIT {_MOST_SUSPECTS}"""
    if not (places := fetch_column(database, query)):
        return []
    query = f"SELECT row, {PLACE}, {', '.join(cells)} FROM raw WHERE row IN {places}"
    rows = sorted(database.execute(query).fetchall(), key=lambda row: row[0])
    numbers, found = {row[0] for row in rows}, []
    data = [other for other in tail if other[0] not in numbers]
    for row, place, *written in rows:
        values = [None if value == UNCALCULATED else value for value in written]
        if not any(values) and place not in summed:
            continue
        texts = [value for value in values if value is not None and not is_number(value)]
        label = next((text for text in texts[:2] if _LABELLED.fullmatch(text)), "")
        gaps = bool(data) and any(
            value is None and all(other[i] is not None for other in data)
            for i, value in enumerate(values, 1)
        )
        gaps |= bool(label) and UNCALCULATED in written
        first = label == next(filter(None, values), None)
        if (bare := len(texts) == bool(label)) or first:
            found.append(_Suspect(row, label, bare, gaps, place in summed))
    return found


def _find_statistics(tail: list[Row]) -> dict[int, str]:
    """An average or a count below the data. A table of nothing else keeps them."""
    found: dict[int, str] = {}
    for index, (row, *values) in enumerate(tail):
        texts = [value for value in values if value is not None and not is_number(value)]
        if len(texts) != 1 or not _STATISTIC.fullmatch(texts[0]):
            may_be_people = all(text in NAMES_TOO for text in found.values())
            if may_be_people and len(found) == 1 and not _is_an_extreme(tail):
                return {}
            return found if tail[index + 1 :] else {}
        found[row] = texts[0]
    return {}


def _find_named_mean(database: Database, cells: Sequence[str], tail: list[Row]) -> dict[int, str]:
    row, *values = tail[0] if tail[2:] else (0,)
    texts = [value for value in values if value and not is_number(value)]
    if len(texts) != 1 or not MAY_BE_A_MEAN.fullmatch(texts[0]):
        return {}
    numbers = _numbers_sql(cells)
    test = "abs(max({0}) FILTER (row = {1}) - avg({0}) FILTER (row < {1})) < 0.0051"
    tests = ", ".join(f"{test.format(n, row)} AND min({n}) < max({n})" for n in numbers)
    is_labelled = " OR ".join(f"regexp_full_match({cell}, {literal(LABEL)})" for cell in cells)
    query = f"SELECT {tests} FROM raw WHERE NOT coalesce({is_labelled}, false)"
    return {row: texts[0]} if any(fetch_row(database, query)) else {}


def _is_an_extreme(tail: list[Row]) -> bool:
    """Whether each of the last row's numbers repeats one above it, or the row has gaps."""
    last, *above = tail
    numbers = [(i, v) for i, v in enumerate(last) if i and v is not None and is_number(v)]
    has_gaps = any(v is None and all(row[i] for row in above) for i, v in enumerate(last))
    return has_gaps or all(any(row[i] == value for row in above) for i, value in numbers)


def _find_sums(
    database: Database,
    cells: Sequence[str],
    suspects: list[_Suspect],
    last: int,
    ends: Sequence[int],
) -> set[int]:
    """The rows with a number that is the sum of all above it, or of those since the last total.

    In the first row, it is the sum of all below.
    """
    if not suspects:
        return set()
    sums = ", ".join(f"sum({number})" for number in _numbers_sql(cells))
    by_row = {suspect.row: suspect for suspect in suspects}
    blocks = database.sql(
        f"""SELECT mark, row = mark AND row IN {[*by_row]} AS own, count(*), {sums} FROM raw
        ASOF JOIN (SELECT unnest({[*{*by_row, *ends, last + 1}]}) AS mark) ON row <= mark
        WHERE row <= {last} GROUP BY ALL ORDER BY mark, own"""
    ).fetchall()
    found = set()
    overall = section = empty = [0.0] * (1 + 2 * len(cells))  # the count of rows, then the sums
    for mark, own, *values in blocks:
        if own and any(_is_sum(by_row[mark], values, totals) for totals in (overall, section)):
            found.add(mark)
            section = empty
        elif not (own and mark == 0 and by_row[0].label):
            overall, section = (
                [total + (value or 0) for total, value in zip(totals, values, strict=True)]
                for totals in (overall, section)
            )
        elif len(suspects) > 1 and not by_row[0].plain:  # more likely a name than a total
            overall = section = [value or 0 for value in values]
        if mark in ends and (own or mark not in by_row):
            section = empty
    if 0 in by_row and by_row[0].label and _is_sum(by_row[0], list(blocks[0][2:]), overall):
        found.add(0)
    return found


def tolerance(rows: float) -> float:
    """A total may have been taken before its rows were rounded to cents."""
    return 0.011 + min(0.005 * rows, 0.1)


def _is_sum(suspect: _Suspect, values: list[Any], totals: list[float]) -> bool:
    if suspect.is_formula:
        return True
    count = totals[0]
    reach = tolerance(count if suspect.label else 0)
    return (count > 1 or bool(suspect.label)) and any(
        value and abs(value - total) <= max(reach, abs(total) * 1e-9)
        for value, total in zip(values[1:], totals[1:], strict=True)
    )
