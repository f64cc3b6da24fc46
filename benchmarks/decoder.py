"""The prompts of one five-step run, through our decoder and through stock `outlines.Generator`.

python -m benchmarks.decoder [MODEL]            measure
python -m benchmarks.decoder --record [MODEL]   make five_steps.json anew, from a real run
"""

import json
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path

from onbelay import Agent, Aids, Limits, load_model
from onbelay.models.catalogue import DEFAULT_MODEL
from onbelay.models.lark import STYLE
from onbelay.models.loading import usable_cores
from onbelay.models.local import LocalModel
from onbelay.models.model import Completion, Message, Request

RECORDING = Path(__file__).with_name("five_steps.json")
MOST_TOKENS = 200
GOAL = "Read start.txt and follow the trail from file to file. What is the locker number?"
TRAIL = {
    "start.txt": "The office moved in spring. The trail goes on in desk.txt.",
    "desk.txt": "The front desk no longer keeps the list. The trail goes on in porter.txt.",
    "porter.txt": "The porter handed the list over in June. The trail goes on in stores.txt.",
    "stores.txt": "The trail ends here. The locker number is 417.",
}


def record(model: LocalModel) -> None:
    steps, complete = [], model.complete

    def listen(request: Request) -> Completion:
        if request.decision is not None:
            messages = list(map(asdict, request.messages))
            steps.append({"messages": messages, "schema": request.schema})
        return complete(request)

    model.complete = listen
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as home:
        for name, text in TRAIL.items():
            Path(folder, name).write_text(text)
        aids = Aids(first_look=False)  # so that the model takes every step
        result = Agent(model, None, folder, Limits(max_steps=5), aids=aids, home=home).run(GOAL)
    print(result)
    if len(steps) != 5:
        sys.exit(f"The run took {len(steps)} steps, not 5, so it was not saved.")
    RECORDING.write_text("[\n" + ",\n".join(map(json.dumps, steps)) + "\n]\n")


def ours(model: LocalModel, requests: list[Request]) -> list[tuple[float, str]]:
    model.generate("Say yes.", {"type": "boolean"})  # pages the weights in
    model.forget()
    return [timed(lambda request: model.complete(request).text, request) for request in requests]


def stock(model: LocalModel, requests: list[Request]) -> list[tuple[float, str]]:
    """The same file, threads, attention and prompt tokens. Building a generator is not timed."""
    import outlines
    from llama_cpp import Llama
    from outlines.types import JsonSchema

    threads = {"n_threads": usable_cores(), "n_threads_batch": usable_cores()}
    engine = Llama(str(model.path), n_ctx=model.context, flash_attn=True, verbose=False, **threads)
    engine("Say yes.", max_tokens=1)
    engine.reset()
    wrapped = outlines.from_llamacpp(engine, chat_mode=False)
    found = []
    for request in requests:
        tokens = model.tokens(request.messages)
        prompt = engine.detokenize(tokens, special=True).decode()
        assert engine.tokenize(prompt.encode(), add_bos=False, special=True) == tokens
        # As in our grammar, whitespace is pinned and an object takes no other keys.
        schema = JsonSchema({**closed(request.schema), "x-guidance": STYLE})
        generator = outlines.Generator(wrapped, schema, backend="llguidance")
        found.append(timed(generator, prompt, max_tokens=MOST_TOKENS, temperature=0))
    return found


def closed(schema):
    from onbelay.models.schema import rewrite

    return rewrite(
        schema, lambda n: {**n, "additionalProperties": False} if "properties" in n else n
    )


def timed(function, *arguments, **options) -> tuple[float, str]:
    started = time.perf_counter()
    text = function(*arguments, **options)
    return time.perf_counter() - started, text


def main() -> None:
    name = next((word for word in sys.argv[1:] if word != "--record"), DEFAULT_MODEL)
    with load_model(name) as model:
        if "--record" in sys.argv:
            return record(model)
        requests = [
            Request(
                [Message(**m) for m in step["messages"]], step["schema"], MOST_TOKENS, decision=i
            )
            for i, step in enumerate(json.loads(RECORDING.read_text()))
        ]
        sides = ours(model, requests), stock(model, requests)
        print("step  prompt tokens  ours (s)  stock (s)  same reply")
        for request, (mine, text), (theirs, other) in zip(requests, *sides, strict=True):
            size, same = model.measure(request.messages), text == other
            print(f"{request.decision + 1:4}  {size:13}  {mine:8.1f}  {theirs:9.1f}  {same}")
    mine, theirs = (sum(seconds for seconds, _ in side) for side in sides)
    return print(f"In all: {mine:.1f} s against {theirs:.1f} s, {theirs / mine:.2f} times faster")


if __name__ == "__main__":
    main()
