"""The steps of a saved skill, as its `steps.toml` holds them."""

import json
import tomllib
from typing import Any, Literal

import tomli_w
from pydantic import ConfigDict, Field, ValidationError

from onbelay.tools.calling.calls import Record
from onbelay.tools.errors import SetupError

FILE, FORMAT = "steps.toml", 1
ANSWER = "answer"
"""In place of a tool: the step's `text` is what the run tells."""
MOST_STEPS = 200
MODEL_TOOLS = ("generate_summary", "map_files", "save_map", "fill_column")
Kind = Literal["text", "number", "month", "file"]


class _Table(Record):
    model_config = ConfigDict(extra="forbid")


class Value(_Table):
    kind: Kind = "text"
    default: str


class Step(_Table):
    tool: str
    input: dict[str, Any] = Field(default_factory=dict)
    name: str = ""
    """By which later steps use its result."""
    expect: tuple[str, ...] = ()
    """Lines that its result must still have, as a later step was written from them."""
    gave: str = ""
    """The digest of its result, if a later step was chosen by that as a whole."""
    on_failure: Literal["stop", "ask", "skip"] = "stop"
    written: str = ""
    """The input that a model wrote from the earlier results. It does so again if they differ."""
    basis: str = ""
    """The digest of those results."""


class Recipe(_Table):
    format: int = FORMAT
    goal: str = Field(min_length=1)
    values: dict[str, Value] = Field(default_factory=dict)
    readings: tuple[str, ...] = ()
    steps: tuple[Step, ...] = Field(min_length=1, max_length=MOST_STEPS)

    @property
    def may_need_a_model(self) -> bool:
        return any(step.written or step.tool in MODEL_TOOLS for step in self.steps)

    @classmethod
    def parse(cls, text: str, source: object) -> "Recipe":
        try:
            data = tomllib.loads(text)
            json.dumps(data)  # TOML has dates, which no tool takes
            if data.get("format") != FORMAT:
                raise SetupError(
                    f"{source} does not say `format = {FORMAT}`. If it has a later one, it needs "
                    "a later onbelay."
                )
            return cls.model_validate(data)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise SetupError(f"{source}, at {place}: {fault['msg']}. Mend that place.") from None
        except (ValueError, RecursionError) as error:
            raise SetupError(f"{source} is not valid TOML: {error}. Mend that place.") from None
        except TypeError:
            raise SetupError(f"{source} has a date or a time. Put it in quotes.") from None

    def as_toml(self) -> str:
        data = {"format": FORMAT} | self.model_dump(mode="json", exclude_defaults=True)
        # That form would turn a carriage return into a line feed.
        text = tomli_w.dumps(data, multiline_strings=True)
        return text if tomllib.loads(text) == data else tomli_w.dumps(data)


class SkillUse(Record):
    """A saved skill as one run follows it."""

    name: str
    recipe: Recipe
    values: dict[str, str]
    doubt: str = ""
    """Why its changes need a review, if they do."""
