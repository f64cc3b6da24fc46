"""The name, docstring and parameters of a function, partial, class or callable object."""

import inspect
import typing
from collections.abc import Callable
from functools import partial
from typing import Any

from onbelay.tools.errors import SetupError


def unwrap_callable(function: Callable[..., Any]) -> Any:
    """The function, class or object behind any partials and decorators."""
    function = inspect.unwrap(function)
    return unwrap_callable(function.func) if isinstance(function, partial) else function


def find_name(function: Callable[..., Any]) -> str:
    defined = unwrap_callable(function)
    name: str = getattr(function, "__name__", "") or getattr(defined, "__name__", "")
    return name or type(defined).__name__


def find_docstring(function: Callable[..., Any]) -> str:
    if isinstance(function, partial) and "__doc__" not in vars(function):
        return find_docstring(function.func)
    is_object = not (inspect.isroutine(function) or hasattr(function, "__name__"))
    of_call = type(function).__call__ if is_object else None
    own = inspect.isfunction(of_call) and of_call.__doc__
    return inspect.getdoc(of_call if own else function) or ""


def list_parameters(tool_name: str, function: Callable[..., Any]) -> list[inspect.Parameter]:
    """With their annotations resolved, and without those that a partial has fixed."""
    if hasattr(function, "dispatch") and hasattr(function, "registry"):
        raise SetupError(
            f"Tool {tool_name}: a singledispatch function takes no named argument. Call it from a "
            "typed function."
        )
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise SetupError(
            f"Tool {tool_name}: Python cannot tell its arguments. Call it from a typed function."
        ) from None
    try:
        hints = _resolve_hints(unwrap_callable(function))
    except (NameError, TypeError) as error:
        raise SetupError(
            f"Tool {tool_name}: its annotations cannot be read ({error}). Define its types at the "
            "top level of the module."
        ) from None
    return [
        parameter.replace(annotation=hints.get(parameter.name, parameter.annotation))
        for parameter in parameters
        if parameter.name not in _find_fixed_names(function)
    ]


def _find_fixed_names(function: Callable[..., Any]) -> set[str]:
    function = inspect.unwrap(function, stop=lambda one: isinstance(one, partial))
    if isinstance(function, partial):
        return {*function.keywords, *_find_fixed_names(function.func)}
    return set()


def _resolve_hints(defined: Any) -> dict[str, Any]:
    places: list[Any]
    if inspect.isroutine(defined):
        places = [defined]
    elif isinstance(defined, type):
        has_own_init = inspect.isfunction(init := inspect.getattr_static(defined, "__init__"))
        places = [defined, init] if has_own_init else [defined]
    else:
        places = [type(defined).__call__]
    return {
        name: hint
        for place in places
        for name, hint in typing.get_type_hints(place, include_extras=True).items()
    }
