"""Grammars compiled by outlines for one vocabulary, and the matchers that walk them."""

import json
from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from llguidance import LLMatcher, LLTokenizer
from outlines.backends.llguidance import LLGuidanceBackend
from outlines.models.llamacpp import LlamaCpp

from onbelay.models.errors import SchemaError
from onbelay.models.grammar.lark import to_lark
from onbelay.models.grammar.schema import Schema


class _Vocabulary(LlamaCpp):
    """The one thing that outlines' backend reads of a model: the pointer to its weights."""

    def __init__(self, pointer: object) -> None:
        self.model: Any = SimpleNamespace(model=pointer)


class Grammars:
    def __init__(self, model_pointer: object) -> None:
        self._backend = LLGuidanceBackend(_Vocabulary(model_pointer))
        self.tokenizer: LLTokenizer = self._backend.llg_tokenizer
        self._compiled = lru_cache(maxsize=16)(self._compile)

    def matcher(
        self, schema: Schema, pattern: str | None = None, grammar: str | None = None
    ) -> LLMatcher:
        """A matcher at the start of a value, or of plain text."""
        return self._compiled(json.dumps(schema), pattern, grammar).deep_copy()

    def _compile(self, schema: str, pattern: str | None, grammar: str | None) -> LLMatcher:
        if pattern:
            processor = self._backend.get_regex_logits_processor(pattern)
        else:
            processor = self._backend.get_cfg_logits_processor(
                grammar or to_lark(json.loads(schema))
            )
        matcher = LLMatcher(processor.llg_tokenizer, processor.grammar, log_level=0)
        if matcher.is_error():
            cause = matcher.get_error().splitlines()[0]
            raise SchemaError(f"This schema's grammar does not fit this model: {cause}")
        return matcher
