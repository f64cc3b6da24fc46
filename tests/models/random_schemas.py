"""Seeded schemas, and an independent verdict on what a model makes of one."""

import json
import random

from jsonschema import Draft202012Validator

from onbelay import ModelError, OutputCut
from onbelay.models.errors import InvalidOutput

KEYS = ["a", "ab", "name", "名前", 'q"uote', "two words", "back\\slash", "<s>", "é", "</think>"]
PATTERNS = [r"^[a-z]{2,6}$", r"^\d{3}-\d{2}$", r"^(?!\.)[a-z.]{1,8}$", r"^(cat|dog)s?$"]
VALUES = [
    1,
    2,
    12,
    -1.5,
    True,
    None,
    "",
    "red",
    "红",
    "<|im_end|>",
    "<tool_call>",
    "a\nb",
    " x",
    "😀",
]


def random_schema(chance, depth=0):
    low = chance.randint(-20, 20)
    leaves = [
        {"type": "boolean"},
        {"type": "null"},
        {"type": "integer", "minimum": low, "maximum": low + chance.randint(0, 500)},
        {"type": "integer", "minimum": 0, "maximum": 99, "multipleOf": chance.randint(2, 9)},
        {"type": "number", "exclusiveMinimum": low, "maximum": low + 1.5},
        {"type": "string", "minLength": chance.randint(0, 3), "maxLength": chance.randint(3, 30)},
        {"type": ["string", "null"], "maxLength": 8},
        {"type": "string", "pattern": chance.choice(PATTERNS)},
        {"type": "string", "format": chance.choice(["date", "uuid", "ipv4"])},
        {"enum": chance.sample(VALUES, chance.randint(1, 5))},
        {"const": chance.choice(VALUES)},
        {"type": "integer", "minimum": 0, "maximum": 3, "not": {"const": 0}},
        {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": True, "minItems": 2},
    ]
    if chance.random() < 0.03:
        return {"type": "string"}  # random weights never end one, so this tests the cut
    if depth >= 3 or chance.random() < 0.3 * depth:
        return chance.choice(leaves)

    def inner():
        return random_schema(chance, depth + 1)

    match chance.choice(["object", "object", "array", "union", "tuple"]):
        case "object":
            keys = chance.sample(KEYS, chance.randint(1, 4))
            required = [key for key in keys if chance.random() < 0.6]
            fields = {key: inner() for key in keys}
            closed = {"additionalProperties": False}
            return {"type": "object", "properties": fields, "required": required, **closed}
        case "array":
            least = chance.randint(0, 2)
            return {"type": "array", "items": inner(), "minItems": least, "maxItems": least + 2}
        case "tuple":
            return {"type": "array", "prefixItems": [inner(), inner()], "items": False}
    return {"anyOf": [inner(), inner()]}


def verdict(model, seed):
    """`valid`, or a reason for which `generate` may raise. Anything else breaks the guarantee."""
    chance = random.Random(seed)
    schema = random_schema(chance)
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    try:
        value = model.generate(
            f"Case {seed}", schema, max_tokens=300, temperature=seed % 3 * 0.7, seed=seed
        )
    except OutputCut as cut:
        json.dumps(cut.partial)
        return "cut" if cut.partial is not None else f"not closed: {schema}"
    except InvalidOutput:
        return "refused"
    except ModelError as error:
        return f"error: {error} for {schema}"
    return "valid" if validator.is_valid(value) else f"invalid: {value!r} for {schema}"
