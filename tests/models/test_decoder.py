import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pydantic import BaseModel

from onbelay import ModelError, OutputCut, load_model
from onbelay.models.errors import ContextOverflow, InvalidOutput
from onbelay.models.gguf.engine import CPU_BATCH
from onbelay.models.gguf.repetition import looping_token
from onbelay.models.gguf.reply import Reply
from onbelay.models.model import Message, Request


def field(name, **more):
    return {"type": "object", "properties": {name: {"type": "string", **more}}, "required": [name]}


def ask(text, schema, **options):
    return Request([Message("user", text)], schema, **options)


class Invoice(BaseModel):
    total: int


def test_a_class_gives_an_instance(medium):
    assert medium.generate("Extract the total: the total is 42.", Invoice) == Invoice(total=42)


def test_a_limit_inside_a_string_gives_closed_json_marked_as_cut(small):
    schema = field("story", minLength=200)
    reply = small.complete(ask("Tell a long story.", schema, max_tokens=12))
    assert reply.cut
    assert json.loads(reply.text) == reply.value
    with pytest.raises(OutputCut) as cut:
        small.generate("Tell a long story.", schema, max_tokens=12)
    assert cut.value.partial == reply.value


def test_quotes_in_an_answer_do_not_end_it(medium):
    prompt = 'Repeat this sentence exactly: She said "hello" and left the room.'
    text = medium.generate(prompt, field("sentence"))["sentence"]
    assert text.endswith("and left the room.")
    assert "  " not in text


def test_a_string_is_not_opened_by_a_token_that_spills_into_it(small):
    grammars = small._grammars
    reply = Reply(grammars.matcher(field("id"), None, None), grammars.tokenizer)
    reply.add(reply.spell(b'{"id":'))
    (space,), (quote,) = reply.spell(b" "), reply.spell(b' "')
    assert reply.allowed()[quote] and not reply.allowed()[space]


def test_forced_tokens_are_not_generated(small):
    reply = small.complete(ask("x", {"const": {"a long key": ["and a long value", 1, 2, 3]}}))
    assert reply.usage.forced > 10
    assert reply.usage.generated <= 1


def test_a_side_call_leaves_the_runs_cache_alone(small):
    first = small.complete(ask("Remember this. " * 30, {"type": "boolean"}, decision=0))
    small.complete(ask("Something else", {"type": "boolean"}))
    again = small.complete(ask("Remember this. " * 30, {"type": "boolean"}, decision=1))
    assert again.usage.read == 1
    assert again.value == first.value


def test_sampling_follows_its_seed(small):
    def sample(seed):
        return small.generate("A word.", field("word", maxLength=30), temperature=1.5, seed=seed)

    assert sample(1) == sample(1)
    assert len({sample(seed)["word"] for seed in range(4)}) > 1


def test_two_threads_get_their_own_results(medium):
    def total(number):
        return medium.generate(f"Extract the total: the total is {number}.", Invoice).total

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(total, [17, 250, 33, 908])) == [17, 250, 33, 908]


def test_an_interrupt_stops_a_long_prompt_and_the_model_goes_on_from_there(small):
    seen = []

    def watch(progress):
        seen.append(progress.done)
        if progress.done > 100:
            raise KeyboardInterrupt

    text = "Count these words. " * 200
    with pytest.raises(KeyboardInterrupt):
        small.complete(ask(text, {"type": "boolean"}, watch=watch))
    assert max(seen) <= CPU_BATCH
    resumed = small.complete(ask(text, {"type": "boolean"}))
    assert resumed.usage.cached > 100
    small.forget()
    assert small.complete(ask(text, {"type": "boolean"})).value == resumed.value


def test_a_rule_beyond_the_grammar_is_never_broken_silently(small):
    with pytest.raises(InvalidOutput, match="invalid"):
        small.generate("x", {"enum": [1, 2], "not": {"type": "integer"}})


def test_a_prompt_past_the_window_is_refused(small):
    with pytest.raises(ContextOverflow, match="raise the context"):
        small.generate("word " * 9000, {"type": "boolean"})


def test_a_closed_model_says_so_and_leaves_no_thread():
    before = threading.active_count()
    model = load_model("smollm2-135m", context=256, threads=1)
    model.close()
    assert threading.active_count() == before
    with pytest.raises(ModelError, match="closed"):
        model.generate("x", {"type": "null"})


def test_a_loop_is_told_from_a_copy():
    loop = [1, 2, 3] * 20
    assert looping_token(loop, prompt=[9]) == 1
    assert looping_token(loop, prompt=[1, 2, 3] * 30) is None
    assert looping_token(list(range(60)), prompt=[9]) is None


def test_a_real_loop_is_broken(small):
    schema = field("text", pattern="^(la ){30}.*$")
    reply = small.complete(ask("Sing.", schema, max_tokens=600))
    assert reply.loops_broken
    assert "la " * 100 not in reply.text


def test_plain_text_follows_its_pattern_and_ends_with_the_turn(medium):
    def say(pattern):
        question = [Message("user", "What is the capital of France? Answer briefly.")]
        return medium.complete(Request(question, {}, 60, pattern=pattern))

    assert re.fullmatch("[A-Z]{3}-[0-9]{2}", say("[A-Z]{3}-[0-9]{2}").value)
    free = say("(?s:.+)")
    assert "Paris" in free.value and not free.cut


def test_a_grammar_a_draft_and_several_candidates(small):
    text = "The heron stood in the shallows, and the otter slid down the bank. " * 2
    asked = Request([Message("user", f"Repeat this: {text}")], {}, 40, pattern="(?s:.+)")
    assert small.complete(replace(asked, draft=text)).text[:60] == small.complete(asked).text[:60]
    digits = Request([Message("user", "Pick digits.")], {}, grammar='start: "n=" /[0-9]{6}/')
    sampled = (replace(digits, temperature=0.7, seed=seed) for seed in (1, 2, 3))
    first, *others = small.candidates([digits, *sampled])
    assert first.text == small.complete(digits).text
    assert all(re.fullmatch(r"n=\d{6}", one.text) and one.usage.read <= 1 for one in others)
    assert len({one.text for one in (first, *others)}) > 1
