"""Text to tokens, such that only a template's own text can become a control token."""

import ctypes
import re
from collections.abc import Iterable
from itertools import pairwise

import llama_cpp as llama

from onbelay.models.template import Piece

# llama.cpp's pre-tokenizers take quadratic time, or overflow the stack, on very long runs.
_LONG_RUN = re.compile(r"\S{1000}|\s{1000}")


class Tokenizer:
    def __init__(self, vocab: llama.llama_vocab_p) -> None:
        self._vocab = vocab
        self.markers: dict[str, int] = {}
        """Control tokens, and added ones such as `</think>`, by their text."""
        self._attributes: dict[int, int] = {}
        added = []
        for token in range(llama.llama_vocab_n_tokens(vocab)):
            attributes = llama.llama_vocab_get_attr(vocab, token)
            if attributes & (llama.LLAMA_TOKEN_ATTR_CONTROL | llama.LLAMA_TOKEN_ATTR_USER_DEFINED):
                text = self._text(token)
                if len(text.strip("▁ \t\r\n")) > 1:
                    self.markers[text], self._attributes[token] = token, attributes
                    if attributes & llama.LLAMA_TOKEN_ATTR_USER_DEFINED:
                        added.append(text)
        self._marker = re.compile(f"({_any_of(self.markers)})")
        self._added = re.compile(f"(?={_any_of(added)})")
        self.bos_text = self._text(llama.llama_vocab_bos(vocab))
        self.eos_text = self._text(llama.llama_vocab_eos(vocab))
        self._newline = self._encode("\n")

    def content(self, text: str) -> list[int]:
        """Tokens for text that must stay text."""
        # Added tokens match even with special parsing off, so the text is cut inside each one.
        cuts = {match.start() + 1 for match in self._added.finditer(text)}
        cuts |= {match.end() for match in _LONG_RUN.finditer(text)}
        first, *rest = (text[a:b] for a, b in pairwise([0, *sorted(cuts), len(text)]))
        return self._encode(first) + [token for part in rest for token in self._continue(part)]

    def prompt(self, pieces: Iterable[Piece]) -> list[int]:
        """Tokens for a rendered template: what llama.cpp gives when the content is harmless."""
        tokens: list[int] = []
        plain = ""
        for piece in pieces:
            parts = [piece.text] if piece.is_content else self._marker.split(piece.text)
            plain += parts[0]
            for marker, after in zip(parts[1::2], parts[2::2], strict=True):
                token = self.markers[marker]
                if self._attributes[token] & llama.LLAMA_TOKEN_ATTR_LSTRIP:
                    plain = plain.rstrip()
                tokens += [*self.content(plain), token]
                strips = self._attributes[token] & llama.LLAMA_TOKEN_ATTR_RSTRIP
                plain = after.lstrip() if strips else after
        tokens += self.content(plain)
        bos = llama.llama_vocab_bos(self._vocab)
        if llama.llama_vocab_get_add_bos(self._vocab) and tokens[:1] != [bos]:
            tokens.insert(0, bos)
        return tokens

    def template_text(self, text: str) -> list[int]:
        """Tokens for a piece of the template that follows other text."""
        tokens: list[int] = []
        for part in filter(None, self._marker.split(text)):
            tokens += [self.markers[part]] if part in self.markers else self._continue(part)
        return tokens

    def ends_turn(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocab, token))

    def _continue(self, text: str) -> list[int]:
        """Tokens for the middle of a text, without the space that SentencePiece starts with."""
        tokens, lead = self._encode("\n" + text), len(self._newline)
        return tokens[lead:] if tokens[:lead] == self._newline else self._encode(text)

    def _encode(self, text: str) -> list[int]:
        data = text.encode(errors="replace")
        buffer = (ctypes.c_int32 * (len(data) + 8))()
        size = llama.llama_tokenize(self._vocab, data, len(data), buffer, len(buffer), False, False)
        return list(buffer[:size])

    def _text(self, token: int) -> str:
        if token < 0:
            return ""
        return str(llama.llama_vocab_get_text(self._vocab, token), errors="replace")


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"
