from collections import Counter

import pytest

from onbelay import load_model
from onbelay.models.model import Message, Request
from tests.models.random_models import random_model
from tests.models.random_schemas import verdict

WORDS = {"type": "string", "minLength": 40, "maxLength": 60}


@pytest.mark.parametrize("vocabulary", ["llama-spm", "llama-bpe", "qwen2"])
def test_random_weights_give_valid_values_or_raise(vocabulary):
    with load_model(random_model(vocabulary)) as model:
        verdicts = Counter(verdict(model, seed) for seed in range(30))
    assert set(verdicts) <= {"valid", "cut", "refused"}
    assert verdicts["valid"] >= 20


@pytest.mark.parametrize("architecture", ["llama", "mamba"])
def test_a_used_cache_gives_the_same_output_as_a_cold_one(architecture):
    start = [Message("user", "A long shared start. " * 20)]
    requests = [
        Request(messages, WORDS, decision=0)
        for messages in (
            start,
            [*start, Message("assistant", "one"), Message("user", "Go on.")],
            [Message("user", "A long shared start. But another end.")],
            start,
            start,
        )
    ]
    with load_model(random_model("llama-spm", architecture)) as model:
        warm = [model.complete(request) for request in requests]
        cold = [model.forget() or model.complete(request) for request in requests]
    assert [reply.text for reply in warm] == [reply.text for reply in cold]
    assert len({reply.text for reply in cold}) == 3
    assert warm[1].usage.cached > 80
    assert cold[1].usage.cached == 0
