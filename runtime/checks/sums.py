"""Arithmetic that a model has set up, computed exactly."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from onbelay.tools.tables.cells import cell_text

_LARGEST_POWER = 400
_LARGEST_BITS = 4000
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (abs, min, max, math.ceil, math.floor)},
    "sqrt": math.sqrt,
    "int": int,
    "round": lambda value, places=0: round(value, int(places)),
}
_AMOUNT = r"[$£€]?\d+(?:,\d{3})*(?:\.\d+)?"
_EQUATION = re.compile(
    rf"(?<!\S)(?<![-−–+*/x×÷=\d)%] )(?<!% \w\w )(?<!% \w\w\w )"
    rf"(?P<sum>\(*{_AMOUNT}(?:\)* ?[-+*/x×÷] ?\(*{_AMOUNT})+\)*)"
    r" ?= ?[$£€]?(?P<result>-?\d+(?:,\d{3})*(?:\.\d+)?)(?![.,:]?\d| ?[-+*/x×÷%][ \d(]|%)"
)


def value_of(expression: str, names: Mapping[str, Fraction] = {}) -> Fraction:
    """Raises ValueError unless it is plain arithmetic on numbers and these names."""
    try:
        value = _computed(ast.parse(expression.strip(), mode="eval").body, names)
        float(value)  # so that it can be shown
    except (SyntaxError, ArithmeticError, TypeError, KeyError, RecursionError) as error:
        raise ValueError(error) from None
    return value


def _computed(node: ast.expr, names: Mapping[str, Fraction]) -> Fraction:
    match node:
        case ast.Constant(value=int() | float() as number):
            return Fraction(str(number))
        case ast.Name(id=name):
            return names[name]
        case ast.UnaryOp(op=ast.USub()):
            return -_computed(node.operand, names)
        case ast.BinOp():
            left, right = _computed(node.left, names), _computed(node.right, names)
            is_power = isinstance(node.op, ast.Pow) and abs(right) <= _LARGEST_POWER
            value = Fraction(left**right if is_power else _OPERATORS[type(node.op)](left, right))
            bits = max(value.numerator.bit_length(), value.denominator.bit_length())
            return Fraction(float(value)) if bits > _LARGEST_BITS else value
        case ast.Call(func=ast.Name(id=name), keywords=[]):
            return Fraction(FUNCTIONS[name](*(_computed(one, names) for one in node.args)))
    raise ValueError("that is no arithmetic")


def shown(value: Fraction) -> str:
    return str(value) if value.denominator == 1 else cell_text(float(value))


def is_rounded(written: str, value: Fraction | float) -> bool:
    """Whether the number is that value, to as many places as it has."""
    places = len(written.partition(".")[2])
    return abs(float(written.replace(",", "")) - float(value)) <= 0.5001 * 0.1**places


def first_slip(text: str) -> str | None:
    """The text's first wrong sum, with its right result."""
    for found in _EQUATION.finditer(text):
        plain = re.sub("[$£€,]", "", found["sum"]).translate(str.maketrans("x×÷", "**/"))
        try:
            value = value_of(plain)
        except ValueError:
            continue
        if not is_rounded(found["result"], value):
            return f"{found['sum']} = {shown(value)}"
    return None
