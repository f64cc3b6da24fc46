from dataclasses import dataclass
from datetime import date
from functools import cache, partial, singledispatch
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from onbelay import Agent, ScriptedModel, SetupError, Tool, tool
from onbelay.runtime.prompt.signatures import signature
from tests.scripts import answer, call, play


class Part(BaseModel):
    name: str
    parts: list["Part"] = []


def test_arguments_arrive_as_their_types(folder):
    got = []

    async def build(part: Part, when: date, size: Literal[1, 2, 3] = 1) -> dict:
        got.extend([part, when, size])
        return {"due": when}

    tree = {"name": "a", "parts": [{"name": "b"}]}
    actions = [call("build", part=tree, when="2026-01-31", size=2), answer()]
    assert play(folder, actions, tools=[build])[1][0].content == {"due": "2026-01-31"}
    assert got == [Part(name="a", parts=[Part(name="b")]), date(2026, 1, 31), 2]


def test_a_value_that_breaks_a_lookahead_never_reaches_the_tool(folder):
    got = []

    def visit(host: Annotated[str, Field(pattern=r"^(?!\.)[a-z.]+$")]) -> None:
        got.append(host)

    play(folder, [call("visit", host=".bad"), call("visit", host="a.b"), answer()], tools=[visit])
    assert got == ["a.b"]


def test_a_tool_from_a_schema_is_validated(folder):
    schema = {"properties": {"n": {"type": "integer", "maximum": 5}}, "required": ["n"]}
    double = Tool.from_schema("double", "Double it.", schema, lambda n: 2 * n)
    actions = [call("double", n=6), call("double", n=2, x=1), call("double", n=2), answer()]
    _, results = play(folder, actions, tools=[double])
    assert [result.status for result in results] == ["error", "error", "ok"]
    assert results[2].content == 4


def test_a_bad_pattern_names_the_tool_and_the_argument():
    schema = {"properties": {"code": {"type": "string", "pattern": "[a-"}}}
    with pytest.raises(SetupError, match=r"lookup.*code"):
        Tool.from_schema("lookup", "", schema, print)

    def find(code: Annotated[str, Field(pattern="[a-")]) -> None: ...

    with pytest.raises(SetupError, match=r"find.*code"):
        tool(find)


def test_a_schema_without_a_grammar_is_refused_when_the_agent_is_made():
    schema = {"properties": {"n": {"type": "integer", "minimum": 2, "maximum": 1}}}
    with pytest.raises(SetupError, match="Tool never"):
        Agent(ScriptedModel([]), [Tool.from_schema("never", "", schema, print)])


def test_an_untyped_argument_is_refused():
    with pytest.raises(SetupError, match="type annotation"):
        tool(lambda x: x, name="same")


def test_the_signature_is_short_and_has_the_arguments_meanings():
    @tool
    def ship(to: str, speed: Literal["slow", "fast"] = "slow", tags: list[str] | None = None):
        """Send a parcel.

        Long notes.

        Args:
            to: A postcode.
        """

    expected = (
        'ship(to: str (A postcode), speed?: "slow"|"fast", tags?: [str]|null): Send a parcel.'
    )
    assert signature(ship) == expected


def add(key: str, n: "int") -> int:
    """Add one."""
    return n + 1


class Adder:
    def __call__(self, n: "int") -> int:
        """Add one."""
        return n + 1

    async def method(self, n: int):
        """Add one."""
        yield n + 1


@dataclass
class Sum:
    """Add one."""

    n: "int"

    def __post_init__(self):
        self.n += 1


@pytest.mark.parametrize(
    ("function", "name", "content"),
    [
        (partial(add, "secret"), "add", 2),
        (partial(add, key="secret"), "add", 2),
        (partial(cache(add), key="secret"), "add", 2),
        (Adder(), "Adder", 2),
        (Adder().method, "method", [2]),
        (Sum, "Sum", {"n": 2}),
    ],
)
def test_any_typed_callable_is_a_tool(folder, function, name, content):
    assert signature(tool(function)) == f"{name}(n: int): Add one."
    assert play(folder, [call(name, n=1), answer()], tools=[function])[1][0].content == content


@pytest.mark.parametrize(
    ("function", "cure"),
    [(lambda: 1, "name="), (len, "named argument"), (dict, "typed function"), ("add", "callable")],
)
def test_what_cannot_be_a_tool_is_refused_with_a_cure(function, cure):
    with pytest.raises(SetupError, match=cure):
        tool(function)


def test_a_singledispatch_function_is_refused_when_it_is_registered():
    def double(number: int) -> int:
        return 2 * number

    with pytest.raises(SetupError, match="singledispatch"):
        tool(singledispatch(double))
