import json

import pytest
from pydantic import BaseModel

from onbelay import SchemaError


def accepts(model, schema, text):
    matcher = model._grammars.matcher(schema)
    tokens = model._grammars.tokenizer.tokenize_str(text)
    return matcher.consume_tokens(tokens) and matcher.is_accepting()


def test_optional_keys_come_in_any_order_but_once(small):
    schema = {"type": "object", "properties": {key: {"type": "integer"} for key in "abcd"}}
    assert accepts(small, schema, '{"d": 4, "c": 3, "b": 2, "a": 1}')
    assert accepts(small, schema, "{}")
    assert not accepts(small, schema, '{"a": 1, "a": 2}')
    assert not accepts(small, schema, '{"a":  1}')


def test_unique_items_a_minimum_and_bounds_all_hold(small):
    items = {"type": "integer", "minimum": 1, "maximum": 5}
    schema = {"type": "array", "items": items, "uniqueItems": True, "minItems": 2}
    assert accepts(small, schema, "[5, 1, 3]")
    assert not any(accepts(small, schema, text) for text in ("[1]", "[2, 2]", "[1, 6]", "[0, 1]"))


def test_huge_bounds_compile(small):
    items = {"type": "string", "maxLength": 1_000_000}
    assert accepts(small, {"type": "array", "items": items, "maxItems": 100_000}, '["a", "b"]')


def test_a_numeric_enum_gives_a_number(small):
    assert small.generate("Pick two.", {"enum": [1, 2, 3]}) in (1, 2, 3)


class Node(BaseModel):
    name: str
    children: list["Node"] = []


def test_recursive_schemas_work(small):
    tree = {"name": "a", "children": [{"name": "b", "children": [{"name": "c"}]}]}
    assert accepts(small, Node.model_json_schema(), json.dumps(tree))
    assert not accepts(small, Node.model_json_schema(), '{"name": "a", "children": [1]}')


def nested(levels):
    return {"type": "array", "items": nested(levels - 1)} if levels else {"type": "null"}


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "string", "pattern": "[a-"}, "pattern"),
        ({"type": "text"}, "type"),
        ({"$ref": "other.json"}, "not fetched"),
        ({"$ref": "#/$defs/gone"}, "no such part"),
        ({"type": "integer", "minimum": 5, "maximum": 1}, "No grammar"),
        (nested(40), "nested more than 32"),
        ("int", "or a type"),
    ],
)
def test_an_unusable_schema_names_its_cause(small, schema, cause):
    with pytest.raises(SchemaError, match=cause):
        small.generate("x", schema)
