"""A query that the model wrote, held against the real tables."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

import sqlglot
from sqlglot import exp

from onbelay.runtime.prompt import prompts
from onbelay.runtime.strategies.answers.schema import Schema, Shown
from onbelay.tools.tables.cells import literal
from onbelay.tools.tables.querying.sql import LONGEST
from onbelay.tools.tables.reading.logs import MESSAGE, PATTERN
from onbelay.tools.tables.schema.catalogue import is_reserved, key
from onbelay.tools.text.words import plain_words, without_accents

_DIALECT = "duckdb"
_CLOSE, _LEAST_GUESSED = 0.88, 4
_ROWS_SHOWN = 3


@dataclass(frozen=True)
class Query:
    sql: str
    fault: str | None = None
    """Why it must not be run, in words for the model."""
    doubts: tuple[str, ...] = ()
    """For the user."""
    is_planned: bool = False

    @property
    def has_total(self) -> bool:
        return bool(self._tree and self._tree.find(exp.AggFunc))

    @property
    def is_ordered(self) -> bool:
        return bool(self._tree and self._tree.args.get("order"))

    @property
    def columns(self) -> set[str]:
        """The keys of those that it gives, sums or sorts by."""
        every = self._tree.find_all(exp.Column) if self._tree else ()
        return {key(one.name) for one in every if not one.find_ancestor(exp.Where, exp.Join)}

    @property
    def required_texts(self) -> list[str]:
        tests = self._tree.find_all(exp.EQ) if self._tree else ()
        return [t.expression.name for t in tests if t.expression.is_string and _is_required(t)]

    @property
    def combines_columns(self) -> bool:
        steps = self._tree.find_all(exp.Add, exp.Sub, exp.Mul, exp.Div) if self._tree else ()
        return any(len({one.name for one in step.find_all(exp.Column)}) > 1 for step in steps)

    @cached_property
    def _tree(self) -> exp.Expr | None:
        return _parsed(self.sql[:LONGEST])


def mended(sql: str, schema: Schema, documents: Mapping[str, str]) -> Query:
    """What cannot be parsed is left to the database, whose errors say more."""
    if (tree := _parsed(sql[:LONGEST])) is None:
        return Query(sql)
    before, mending = tree.copy(), _Mending(tree, schema)
    mending.match_values()
    mending.fill_in_lists(documents)
    mending.check_joins()
    mending.check_counters()
    mending.check_sources()
    mending.translate()
    text = sql if tree == before else tree.sql(_DIALECT)
    return Query(text, next(iter(mending.faults), None), tuple(mending.doubts))


def with_column(sql: str, wrong: str, right: str) -> str:
    tree = sqlglot.parse_one(sql, read=_DIALECT)
    for column in tree.find_all(exp.Column):
        if column.name.casefold() == wrong.casefold():
            column.set("this", exp.to_identifier(right, quoted=not right.isidentifier()))
    return tree.sql(_DIALECT)


def rows_behind(sql: str) -> str | None:
    """For a total over some rows: a query for the first of them, with how many there are."""
    tree = _parsed(sql)
    if not isinstance(tree, exp.Select) or tree.args.get("group") or not tree.args.get("from_"):
        return None
    if not any(one.find(exp.AggFunc) and not one.find(exp.Select) for one in tree.expressions):
        return None
    tree = tree.select("*", "count(*) OVER () AS rows_in_all", append=False).limit(_ROWS_SHOWN)
    tree.set("order", None)
    tree.set("distinct", None)
    return tree.sql(_DIALECT)


def with_ties(sql: str) -> str | None:
    """For the top rows of a ranking: a query that also gives those that tie with the last."""
    tree = _parsed(sql)
    if not isinstance(tree, exp.Select) or tree.args.get("offset") or tree.args.get("qualify"):
        return None
    order, limit = tree.args.get("order"), tree.args.get("limit")
    if (
        not (order and limit)
        or tree.args.get("distinct")
        or any(o.this.is_int for o in order.expressions)
    ):
        return None
    tree.set("limit", None)
    test = f"rank() OVER ({order.sql(_DIALECT)}) <= {limit.expression.sql(_DIALECT)}"
    return tree.qualify(test, dialect=_DIALECT).sql(_DIALECT)


def _parsed(sql: str) -> exp.Expr | None:
    try:
        return sqlglot.parse_one(sql, read=_DIALECT)
    except (sqlglot.errors.SqlglotError, RecursionError):
        return None


class _Mending:
    def __init__(self, tree: exp.Expr, schema: Schema) -> None:
        self._tree, self._schema = tree, schema
        self._shown = {key(table.name): table for table in schema.tables}
        for own in tree.find_all(exp.CTE):
            if not any(key(one.name) == key(own.alias) for one in own.find_all(exp.Table)):
                self._shown.pop(key(own.alias), None)
        self.faults: list[str] = []
        self.doubts: list[str] = []

    def _source(self, column: exp.Expr) -> tuple[str, Shown] | None:
        """The table that a column is of, with the name that it has in the query."""
        select = column.parent_select if isinstance(column, exp.Column) else None
        found = self._having(select, column.name) if select else []
        return next((one for one in found if key(column.text("table")) in ("", one[0])), None)

    def _having(self, select: exp.Select, column: str) -> list[tuple[str, Shown]]:
        return [
            (key(table.alias_or_name), shown)
            for table in select.find_all(exp.Table)
            if table.parent_select is select and (shown := self._shown.get(key(table.name)))
            if key(column) and key(column) in shown.columns
        ]

    def match_values(self) -> None:
        """A filter gets the spellings that its column really has."""
        for test in list(self._tree.find_all(exp.EQ, exp.NEQ, exp.In)):
            given = test.expressions if isinstance(test, exp.In) else [test.expression]
            if not given or not all(one.is_string for one in given):
                continue
            if (source := self._source(test.this)) is None:
                continue
            texts = [one.name for one in given]
            found = [self._spellings(source[1], key(test.this.name), text) for text in texts]
            if self._lists_every_value(test, source[1]):
                test.replace(exp.true())
                continue
            if not any(found) and not isinstance(test, exp.NEQ) and _is_required(test):
                self.faults.append(self._no_value(test.this.name, texts[0]))
            real = [
                value for own, text in zip(found, texts, strict=True) for value in own or [text]
            ]
            if real != texts:
                among = test.this.copy().isin(*map(exp.Literal.string, real))
                test.replace(exp.not_(among) if isinstance(test, exp.NEQ) else among)
        for like in list(self._tree.find_all(exp.Like)):
            like.replace(exp.ILike(**like.args))

    def _lists_every_value(self, test: exp.Expr, table: Shown) -> bool:
        """The model has copied them from the schema, and would lose the rows that have none."""
        listed = {one.name for one in test.expressions}
        values = table.profile.values.get(key(test.this.name)) if table.profile else None
        is_asked_for = listed.intersection(self._schema.named_values)
        return (
            len(listed) > 1
            and listed == set(values or ())
            and not is_asked_for
            and _is_required(test)
        )

    def _spellings(self, table: Shown, column: str, text: str) -> list[str]:
        profile = table.profile
        if not (text and profile and column in profile.values and profile.has_all_values(column)):
            return [text]
        values = profile.values[column]
        if text in values and any(character.isdigit() for character in text):
            return [text]  # ids may differ only in case
        if same := [value for value in values if value.casefold() == text.casefold()]:
            return same
        bare = {value: _bare(value) for value in values}
        if _bare(text) and (alike := [value for value in values if bare[value] == _bare(text)]):
            return alike
        if len(text) < _LEAST_GUESSED:
            return []
        words = f" {' '.join(plain_words(text))} "
        near = [value for value in values if words in f" {' '.join(plain_words(value))} "]
        if not near and not any(character.isdigit() for character in text):
            close = difflib.get_close_matches(_bare(text), set(bare.values()), 2, _CLOSE)
            near = [value for value in values if bare[value] in close]
        if len({value.casefold() for value in near}) != 1 and not (near and column == MESSAGE):
            return []
        self.doubts.append(f"No row has {literal(text)}, so {literal(near[0])} was taken for it.")
        return near

    def _no_value(self, column: str, text: str) -> str:
        places = (
            f"{table.name}.{name}"
            for table in self._schema.tables
            for name, values in (table.profile.values if table.profile else {}).items()
            if any(_bare(value) == _bare(text) for value in values)
        )
        fault = prompts.NO_VALUE.format(value=literal(text), column=column)
        place = next(places, None)
        return fault + (prompts.ELSEWHERE.format(column=place) if place else "")

    def fill_in_lists(self, documents: Mapping[str, str]) -> None:
        """A model takes a document that is a list for a table. Its lines take that one's place."""
        lists = {key(PurePosixPath(name).stem): text for name, text in documents.items()}
        for test in list(self._tree.find_all(exp.In)):
            tables = [key(table.name) for table in test.find_all(exp.Table)]
            if len(tables) == 1 and tables[0] not in self._shown and tables[0] in lists:
                lines = (line.strip(" \t-*•") for line in lists[tables[0]].split("\n"))
                items = (exp.Literal.string(line.lower()) for line in lines if line)
                test.replace(exp.Lower(this=test.this).isin(*items))

    def check_sources(self) -> None:
        """A model may type a document's figures into a table of its own, and query only that."""
        own = {key(one.alias) for one in self._tree.find_all(exp.CTE)}
        read = {key(table.name) for table in self._tree.find_all(exp.Table)}
        if isinstance(self._tree, exp.Query) and read <= own - self._shown.keys():
            self.faults.append(prompts.NO_TABLE.format(name=self._schema.tables[0].name))

    def check_counters(self) -> None:
        for total in self._tree.find_all(exp.Sum):
            profile = (source := self._source(total.this)) and source[1].profile
            if profile and profile.is_a_counter(key(total.this.name)):
                self.faults.append(prompts.SUMMED_COUNTER.format(column=total.this.name))

    def check_joins(self) -> None:
        """A sum counts a row once for each row that it is joined to."""
        for total in self._tree.find_all(exp.Sum, exp.Avg, exp.Count):
            sources = [self._source(column) for column in total.find_all(exp.Column)]
            summed = {source[0] for source in sources if source}
            if total.find(exp.Distinct) or not (select := total.parent_select):
                continue
            for sides in self._joins(select):
                many = [
                    name for name, (table, columns) in sides.items() if _repeats(table, columns)
                ]
                if len(many) > 1:
                    self.faults.append(prompts.MULTIPLIED.format(table=sides[many[0]][0].name))
                elif many and summed == sides.keys() - many and not isinstance(total, exp.Count):
                    self.doubts.append("Its join counts some rows several times.")

    def _joins(self, select: exp.Select) -> list[dict[str, tuple[Shown, list[str]]]]:
        """For each two tables that are joined: the columns on either side, by the table's name."""
        tests = (test for test in select.find_all(exp.EQ) if test.parent_select is select)
        pairs = [[(self._source(c), key(c.name)) for c in (t.this, t.expression)] for t in tests]
        for join in select.args.get("joins") or ():
            for name in join.args.get("using") or ():
                pairs.append([(s, key(name.name)) for s in self._having(select, name.name)[-2:]])
        joins: dict[frozenset[str], dict[str, tuple[Shown, list[str]]]] = defaultdict(dict)
        for pair in pairs:
            sides = {source[0]: (source[1], column) for source, column in pair if source}
            for name, (table, column) in sides.items() if len(sides) == 2 else ():
                joins[frozenset(sides)].setdefault(name, (table, []))[1].append(column)
        return list(joins.values())

    def translate(self) -> None:
        """From the tables as they were shown, and PostgreSQL, to those that DuckDB has."""
        fields = {n: sql for t in self._shown.values() for n, (sql, _) in t.inner_fields.items()}
        for column in list(self._tree.find_all(exp.Column)):
            source, select = self._source(column), column.parent_select
            groups = select.args.get("group") if select else None
            by_message = groups and any(one.name == MESSAGE for one in groups.expressions)
            is_grouped = by_message and not column.find_ancestor(exp.Where, exp.AggFunc)
            if column.name == MESSAGE and is_grouped and source and source[1].is_a_log:
                column.meta["like entries"] = True
            elif sql := fields.get(key(column.name)):
                owner = f"{column.table}." if column.table else ""
                column.replace(sqlglot.parse_one(owner + sql, read=_DIALECT))
        for column in self._tree.find_all(exp.Column):
            if column.meta.get("like entries"):
                column.set("this", exp.to_identifier(PATTERN))
        for name in self._tree.find_all(exp.Identifier):
            if name.name.endswith("_") and is_reserved(name.name[:-1]):
                name.replace(exp.to_identifier(name.name[:-1], quoted=True))
        for table in self._tree.find_all(exp.Table):
            if (shown := self._shown.get(key(table.name))) and shown.relation != shown.name:
                table.set("alias", table.args.get("alias") or exp.TableAlias(this=table.this))
                table.set("this", exp.to_identifier(shown.relation, quoted=True))
        for cast in self._tree.find_all(exp.Cast):
            if cast.to.is_type("decimal") and cast.to.sql() in ("DECIMAL", "DECIMAL(18, 3)"):
                cast.set("to", exp.DataType.build("double"))
        for formatted in list(self._tree.find_all(exp.ToChar)):
            parts = [part.sql("postgres") for part in formatted.iter_expressions()]
            formatted.replace(sqlglot.parse_one(f"to_char({', '.join(parts)})", read="postgres"))


def _repeats(table: Shown, columns: list[str]) -> bool:
    return bool(table.profile and table.profile.repeats(list(dict.fromkeys(columns))))


def _is_required(test: exp.Expr) -> bool:
    """Whether no row can pass the query without passing this."""
    return isinstance(test.find_ancestor(exp.Where, exp.Or, exp.Not, exp.Case), exp.Where)


def _bare(text: str) -> str:
    """Without case, accents, and what stands between words."""
    plain = without_accents(text.casefold().strip())
    return re.sub(r"(?<=[^\W\d])[\s_.,'-]+(?=\w)|\s+", "", plain)
