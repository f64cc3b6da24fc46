"""Ways to answer one request: ours, and the baselines. All get the same prompt tokens."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import replace
from urllib.request import Request, urlopen

from onbelay.models.grammar.lark import STYLE
from onbelay.models.grammar.schema import rewrite
from onbelay.models.loading import usable_cores

ANY_TEXT = "(?s:.+)"
SQL = ("```sql\n(SELECT|WITH)[^;`]+(;\n|```)", r'"```sql\n" ("SELECT"|"WITH") [^;`]+ (";\n"|"```")')


def can_take(request):
    """Not every side takes a Lark grammar, so such calls are left out."""
    return not request.grammar and request.pattern in (None, ANY_TEXT, SQL[0])


def gbnf(pattern):
    """llama.cpp takes no regular expressions, so these two are written out."""
    assert pattern == ANY_TEXT or pattern.replace("\\n", "\n") == SQL[0], pattern
    return "" if pattern == ANY_TEXT else f"root ::= {SQL[1]}"


def closed(schema):
    """As in our grammar, an object takes no other keys."""
    return rewrite(
        schema, lambda n: n | {"additionalProperties": False} if "properties" in n else n
    )


@contextmanager
def serving(program, gguf, options, log=None):
    """llama-server's address, and its process."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [program, "-m", gguf, "--port", str(port), "-t", str(usable_cores()), *options]
    with subprocess.Popen(command, stdout=log, stderr=log) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.5)
            else:
                sys.exit("llama-server did not start.")
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.terminate()


class Ours:
    def __init__(self, model, prefixes):
        self.model, self.prefixes = model, prefixes

    def read(self, request):
        self.answer(replace(request, pattern=ANY_TEXT, max_tokens=1))

    def answer(self, request):
        return self.model.complete(replace(request, prefixes=self.prefixes)).text


class Server:
    def __init__(self, model, url):
        self.model, self.url = model, url

    def post(self, tokens, **fields):
        body = json.dumps({"prompt": tokens, "temperature": 0, "cache_prompt": True} | fields)
        call = Request(
            f"{self.url}/completion", body.encode(), {"Content-Type": "application/json"}
        )
        with urlopen(call) as reply:
            return json.load(reply)

    def read(self, request):
        self.post(self.model.tokens(request.messages), n_predict=1)

    def answer(self, request):
        pattern, tokens = request.pattern, self.model.tokens(request.messages)
        rule = {"grammar": gbnf(pattern)} if pattern else {"json_schema": closed(request.schema)}
        return self.post(tokens, n_predict=request.max_tokens, **rule)["content"]


class ResponseFormat:
    """llama-cpp-python's chat completion. It keeps the last prompt in its cache."""

    def __init__(self, model, engine):
        self.model, self.engine = model, engine

    def prompt(self, request):
        tokens = self.model.tokens(request.messages)
        text = self.engine.detokenize(tokens, special=True)
        assert self.engine.tokenize(text, add_bos=False, special=True) == tokens
        return text.decode()

    def read(self, request):
        self.engine.create_completion(self.model.tokens(request.messages), max_tokens=1)

    def answer(self, request):
        from llama_cpp import LlamaGrammar, llama_chat_format

        prompt = llama_chat_format.ChatFormatterResponse(self.prompt(request), added_special=True)
        handler = llama_chat_format.chat_formatter_to_chat_completion_handler(lambda **_: prompt)
        rule = {"response_format": {"type": "json_object", "schema": closed(request.schema)}}
        if request.pattern:
            grammar = gbnf(request.pattern)
            rule = {"grammar": LlamaGrammar.from_string(grammar) if grammar else None}
        options = {"temperature": 0, "max_tokens": request.max_tokens, "repeat_penalty": 1}
        reply = handler(llama=self.engine, messages=[], **options, **rule)
        return reply["choices"][0]["message"]["content"]


class Outlines(ResponseFormat):
    """Stock `outlines.Generator`, which keeps no cache. Building one is not timed."""

    def read(self, request):
        self.engine.reset()

    def build(self, request):
        import outlines
        from outlines.types import JsonSchema, Regex

        shape = JsonSchema({**closed(request.schema), "x-guidance": STYLE})
        if request.pattern:
            shape = None if request.pattern == ANY_TEXT else Regex(request.pattern)
        wrapped = outlines.from_llamacpp(self.engine, chat_mode=False)
        self.generator = outlines.Generator(wrapped, shape, backend="llguidance")

    def answer(self, request):
        return self.generator(self.prompt(request), max_tokens=request.max_tokens, temperature=0)
