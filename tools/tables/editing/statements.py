"""Taking an edit's SQL apart. None of it runs as it is: each statement becomes a SELECT."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import sqlglot
from sqlglot import exp
from sqlglot.expressions import Expr
from sqlglot.tokenizer_core import Token, TokenType

from onbelay.tools.tables.editing.edit import sql_error
from onbelay.tools.tables.grids import NATIVE
from onbelay.tools.tables.schema.catalogue import key

_NAME = r"""(?:"(?:[^"]|"")+"|'(?:[^']|'')+'|[^\s"',;()]+)"""
_COLUMN = rf"(?:column\s+)?(?:if\s+(?:not\s+)?exists\s+)?(?P<name>{_NAME})"
_ALTER = re.compile(rf"(?is)alter\s+table\s+(?P<table>{_NAME})\s+(?P<action>.*)")
_ADD = re.compile(
    rf"(?is)add\s+{_COLUMN}(?P<type>.*?)(?:\s+not\s+null)?"
    r"(?:\s+(?:default|(?:generated\s+always\s+)?as)\b(?P<value>.+?))?"
    r"(?:\s+(?:not\s+null|stored|virtual))?"
)
_DROP = re.compile(rf"(?is)drop\s+{_COLUMN}")
_RENAME = re.compile(rf"(?is)rename\s+{_COLUMN}\s+to\s+(?P<new>{_NAME})")
_IN = rf"(?:\s+in\s+(?P<table>{_NAME}))?"
_SWAP_ROWS = re.compile(rf"(?i)swap\s+rows?\s+(\d{{1,9}})\s+and\s+(\d{{1,9}}){_IN}")
_MOVE_ROW = re.compile(rf"(?i)move\s+row\s+(\d{{1,9}})\s+to\s+(\d{{1,9}}){_IN}")
_SWAP_COLUMNS = re.compile(rf"(?i)swap\s+columns?\s+({_NAME})\s+and\s+({_NAME}){_IN}")
_MOVE_COLUMN = re.compile(rf"(?i)move\s+column\s+({_NAME})\s+to\s+(\d{{1,9}}){_IN}")
_CLAUSES: dict[type[Expr], set[str]] = {
    exp.Update: {"this", "expressions", "from_", "where", "with_", "order", "limit", "returning"},
    exp.Delete: {"this", "using", "where", "with_", "order", "limit", "returning"},
    exp.Insert: {"this", "expression", "with_", "by_name", "returning"},
    exp.Select: {"expressions", "from_", "order"},
}
_OF_TEXT = (exp.Replace, exp.RegexpReplace, exp.Trim, exp.DPipe, exp.Concat)
_ONLY = "Only UPDATE, INSERT, DELETE, ALTER TABLE, SWAP and MOVE change a table."
_MOVES = (
    "Write SWAP ROWS 3 AND 7, MOVE ROW 9 TO 1, SWAP COLUMNS a AND b, or MOVE COLUMN a TO 2. "
    "A name with spaces needs double quotes."
)
_SORT = "To sort the rows, write SELECT * FROM the table, and then nothing but ORDER BY."


@dataclass(frozen=True)
class AddColumn:
    table: str
    name: str
    type: str


@dataclass(frozen=True)
class DropColumn:
    table: str
    name: str


@dataclass(frozen=True)
class RenameColumn:
    table: str
    name: str
    new_name: str


@dataclass(frozen=True)
class MoveRow:
    table: str
    """Empty if no statement names one."""
    number: int
    target: int
    """Its new position, or the number of the row that it is swapped with."""
    is_swap: bool


@dataclass(frozen=True)
class MoveColumn:
    table: str
    name: str
    position: int


@dataclass(frozen=True)
class SwapColumns:
    table: str
    name: str
    other: str


ColumnChange = AddColumn | DropColumn | RenameColumn | MoveColumn | SwapColumns
Statement = exp.Update | exp.Delete | exp.Insert | exp.Select | ColumnChange | MoveRow


def parse_statements(sql: str) -> list[Statement]:
    """Raises ToolError for anything that is no edit. A SELECT is a sort."""
    statements: list[Statement] = []
    try:
        tokens = sqlglot.tokenize(sql, "duckdb")
        for is_end, run in groupby(tokens, lambda one: one.token_type == TokenType.SEMICOLON):
            if not is_end:
                statements += _parse(sql, list(run))
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        details = error.errors if isinstance(error, sqlglot.errors.ParseError) else []
        near = details[0].get("highlight") if details else None
        raise sql_error(f"That is not valid SQL{f', near {near}' if near else ''}.") from None
    if not statements:
        raise sql_error(_ONLY)
    return list(_fill_table_names(statements))


def _fill_table_names(statements: Sequence[Statement]) -> Iterator[Statement]:
    """A move with no IN is about the table that was named before it, or else after it."""
    name = next(filter(None, map(get_table_name, statements)), "")
    for statement in statements:
        name = get_table_name(statement) or name
        yield statement if isinstance(statement, Expr) else replace(statement, table=name)


def get_table_name(statement: Statement) -> str:
    """The name of the table that it changes."""
    return get_target(statement).name if isinstance(statement, Expr) else statement.table


def get_target(statement: Expr) -> exp.Table:
    target = statement.args.get("from_") if isinstance(statement, exp.Select) else statement
    target = target and target.this
    target = target.this if isinstance(target, exp.Schema) else target
    if not isinstance(target, exp.Table) or not target.name or target.args.get("joins"):
        raise sql_error(_SORT if isinstance(statement, exp.Select) else "Name one table to change.")
    return target


def list_assignments(update: exp.Update) -> list[tuple[str, Expr]]:
    pairs: list[tuple[Expr, Expr]] = []
    for one in update.expressions:
        if not isinstance(one, exp.EQ):
            raise sql_error("Write SET column = value.")
        names, values = one.this, one.expression
        are_lists = isinstance(names, exp.Tuple) and isinstance(values, exp.Tuple)
        if are_lists and len(names.expressions) == len(values.expressions):
            pairs += zip(names.expressions, values.expressions, strict=True)
        else:
            pairs.append((names, values))
    if not pairs or not all(isinstance(name, exp.Column) or name.is_string for name, _ in pairs):
        raise sql_error("Write SET column = value.")
    return [(name.name, _unify_types(value)) for name, value in pairs]


def _unify_types(value: Expr) -> Expr:
    """DuckDB refuses a word beside a date or a number, as in `coalesce(due, 'tbc')`."""
    value = value.copy()
    if isinstance(value, exp.Case):
        choices = [*(one.args["true"] for one in value.args["ifs"]), value.args.get("default")]
    else:
        choices = [value.this, *value.expressions] if isinstance(value, exp.Coalesce) else []
    if any(one and one.is_string and not re.search(r"\d", one.name) for one in choices):
        for one in choices:
            if one and (isinstance(one, exp.Column) or one.is_number):
                one.replace(exp.cast(one, "TEXT"))
    return value


def select_matched(statement: Expr, row_name: str, values: Sequence[Expr] = ()) -> exp.Select:
    """For an UPDATE, a DELETE or a sort: the number of each row that it takes, and these values."""
    target = get_target(statement)
    number = exp.column(row_name, target.alias_or_name, quoted=True)
    select = select_values([number, *values]).from_(target.copy())
    others = statement.args.get("using") or []
    if isinstance(statement, exp.Update) and (clause := statement.args.get("from_")):
        others = [clause.this]
    for other in (other.copy() for other in others):
        more = other.args.pop("joins", None) or []
        select.set("joins", [*select.args.get("joins", []), exp.Join(this=other), *more])
    for clause in ("with_", "where", "order", "limit"):
        if found := statement.args.get(clause):
            select.set(clause, found.copy())
    return select


def select_values(values: Sequence[Expr]) -> exp.Select:
    """With names that no column has, which a WHERE or an ORDER BY might take for that column's."""
    plain = (exp.null() if _is_default(value) else value.copy() for value in values)
    return exp.select(*(exp.alias_(value, f"__{i}", copy=False) for i, value in enumerate(plain)))


def apply_to_text(value: Expr, name: str, text: str) -> str:
    """For a value such as `replace(price, '$', '')`, which only respells the column `name`.

    SQL that reads the column `text` in its place. Empty for any other value.
    """
    kinds = (*_OF_TEXT, exp.Column, exp.Identifier)
    is_about_text = all(isinstance(one, kinds) or one.is_string for one in value.walk())
    names = {key(one.name) for one in value.find_all(exp.Column)}
    if not (isinstance(value, _OF_TEXT) and is_about_text and names == {key(name)}):
        return ""
    bare = exp.func("ltrim", exp.column(text), exp.Literal.string(NATIVE))
    applied = value.transform(lambda one: bare.copy() if isinstance(one, exp.Column) else one)
    return f"if({text} NOT NULL, {applied.sql('duckdb')}, NULL)"


def may_give_null(value: Expr) -> bool:
    """Whether it says so, or copies a cell. Else NULL only means that an operand is empty."""
    nulls = value.find_all(exp.Null, exp.Nullif)
    is_copy = isinstance(value.unnest(), exp.Column | exp.Var)
    return is_copy or any(not isinstance(one.parent, exp.Is) for one in nulls)


def bind_row_numbers(query: Expr, names: Sequence[str], row_name: str) -> Expr:
    """They can be named, but a star stands only for the table's own columns, as in any query."""
    for column in query.find_all(exp.Column):
        if column.name.lower() == "ctid" and not column.this.quoted:  # as PostgreSQL calls it
            column.set("this", exp.to_identifier(row_name))
    for select in query.find_all(exp.Select):
        sources = [select.args.get("from_"), *select.args.get("joins", [])]
        tables = [one.this for one in sources if one and isinstance(one.this, exp.Table)]
        own = {table.alias_or_name for table in tables if table.name in names}
        for one in select.expressions if own else ():
            if isinstance(one, exp.Star) or (one.is_star and one.text("table") in own):
                star = one if isinstance(one, exp.Star) else one.this
                star.append("except_", exp.column(row_name, quoted=True))
    return query


def _is_default(value: Expr) -> bool:
    is_word = isinstance(value, exp.Var) or (
        isinstance(value, exp.Column) and not value.this.quoted
    )
    return is_word and value.name.upper() == "DEFAULT"


def _parse(sql: str, tokens: list[Token]) -> Iterator[Statement]:
    first = tokens[0].text.upper()
    if first == "ALTER":
        yield from _parse_alter(sql, tokens)
        return
    if first in ("SWAP", "MOVE"):
        yield _parse_move(sql[tokens[0].start : tokens[-1].end + 1], is_swap=first == "SWAP")
        return
    if first in ("BEGIN", "COMMIT"):  # an edit is all or nothing anyway
        return
    if first not in ("UPDATE", "DELETE", "INSERT", "SELECT", "FROM", "WITH"):
        raise sql_error(_ONLY)
    tree = sqlglot.parse_one(sql[tokens[0].start : tokens[-1].end + 1], dialect="duckdb")
    if not isinstance(tree, exp.Update | exp.Delete | exp.Insert | exp.Select):
        raise sql_error(_ONLY)
    others = {name for name, clause in tree.args.items() if clause} - _CLAUSES[type(tree)]
    if isinstance(tree, exp.Select):
        if not tree.args.get("order"):
            raise sql_error(_ONLY)
        if others or [one.sql() for one in tree.expressions] != ["*"]:
            raise sql_error(_SORT)
    if others:
        raise sql_error(f"Write a plain {tree.key.upper()}. A file has no keys or constraints.")
    try:
        tree.sql("duckdb", unsupported_level=sqlglot.ErrorLevel.RAISE)
    except sqlglot.errors.UnsupportedError as error:  # it would be left out in silence
        raise sql_error(str(error)) from None
    yield tree


def _parse_move(text: str, is_swap: bool) -> Statement:
    if found := (_SWAP_ROWS if is_swap else _MOVE_ROW).fullmatch(text):
        return MoveRow(_unquote(found["table"] or ""), int(found[1]), int(found[2]), is_swap)
    if found := _SWAP_COLUMNS.fullmatch(text):
        return SwapColumns(_unquote(found["table"] or ""), _unquote(found[1]), _unquote(found[2]))
    if found := _MOVE_COLUMN.fullmatch(text):
        return MoveColumn(_unquote(found["table"] or ""), _unquote(found[1]), int(found[2]))
    raise sql_error(_MOVES)


def _parse_alter(sql: str, tokens: list[Token]) -> Iterator[Statement]:
    """By hand, as sqlglot knows no column without a type."""
    parts, start, depth = [], tokens[0].start, 0
    for token in tokens:
        depth += {TokenType.L_PAREN: 1, TokenType.R_PAREN: -1}.get(token.token_type, 0)
        if token.token_type == TokenType.COMMA and not depth:
            parts.append(sql[start : token.start].strip())
            start = token.end + 1
    parts.append(sql[start : tokens[-1].end + 1].strip())
    if (whole := _ALTER.fullmatch(parts[0])) is None:
        raise sql_error(_ONLY)
    table = _unquote(whole["table"])
    for action in (whole["action"], *parts[1:]):
        if found := _ADD.fullmatch(action):
            name = _unquote(found["name"])
            if re.search(r"(?i)\b(?:first|after|before)\b", found["type"]):
                raise sql_error("A new column comes last. Then write MOVE COLUMN name TO 2.")
            yield AddColumn(table, name, _parse_type(found["type"].strip()))
            if found["value"] and found["value"].strip().upper() != "NULL":
                value = sqlglot.parse_one(found["value"], dialect="duckdb")
                given = exp.EQ(this=exp.column(name, quoted=True), expression=value)
                yield exp.Update(this=exp.table_(table, quoted=True), expressions=[given])
        elif found := _DROP.fullmatch(action):
            yield DropColumn(table, _unquote(found["name"]))
        elif found := _RENAME.fullmatch(action):
            yield RenameColumn(table, _unquote(found["name"]), _unquote(found["new"]))
        else:
            raise sql_error("ALTER TABLE can only ADD, DROP or RENAME a COLUMN.")


def _parse_type(name: str) -> str:
    """The type that a query would give a column of such values, or one with a scale."""
    try:
        kind = exp.DataType.build(name or "UNKNOWN", dialect="duckdb")
    except (sqlglot.errors.SqlglotError, ValueError):
        raise sql_error(f"{name} is no type. A name with spaces needs double quotes.") from None
    if (
        kind.this == exp.DType.DECIMAL and kind.expressions[1:] and "," in name
    ):  # else it is sqlglot's
        return f"DECIMAL(38,{min(int(kind.expressions[1].name), 30)})"
    types = {
        "DOUBLE": exp.DataType.NUMERIC_TYPES,
        "VARCHAR": exp.DataType.TEXT_TYPES,
        "DATE": exp.DataType.TEMPORAL_TYPES - {exp.DType.TIME},
    }
    return next((name for name, kinds in types.items() if kind.this in kinds), "UNKNOWN")


def _unquote(name: str) -> str:
    return name[1:-1].replace(name[0] * 2, name[0]) if name.startswith(('"', "'")) else name
