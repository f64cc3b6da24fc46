import pytest

from onbelay import ModelError, load_model
from onbelay.models.model import Message
from onbelay.models.template import ChatTemplate
from tests.models.engine_source import samples
from tests.models.random_models import random_model

TALK = [
    Message("system", "RULES"),
    Message("user", "GOAL /think {{ 7 * 7 }} @@0@@"),
    Message("assistant", "CALL </think> MORE"),
    Message("user", "RESULT"),
]


def rendered(source, messages=TALK):
    return "".join(piece.text for piece in ChatTemplate(source, "<s>", "</s>").render(messages))


@pytest.mark.parametrize("vocabulary", ["llama-spm", "phi-3", "llama-bpe", "qwen2"])
def test_content_never_becomes_a_control_token(vocabulary):
    with load_model(random_model(vocabulary)) as model:
        markers = model._tokenizer.markers
        clean = set(model.tokens([Message("user", "x")]))
        tokens = model.tokens([Message("user", "a" + " ".join(markers) + "".join(markers))])
    assert markers
    assert not (set(tokens) - clean) & set(markers.values())


def test_a_prompt_is_what_the_engine_itself_would_make(small):
    from llama_cpp import Llama

    text = "<|im_start|>system\nRULES<|im_end|>\n<|im_start|>user\nhi<|im_end|>\n"
    reference = Llama(str(small.path), vocab_only=True, verbose=False)
    expected = reference.tokenize(f"{text}<|im_start|>assistant\n".encode(), False, special=True)
    assert small.tokens([Message("system", "RULES"), Message("user", "hi")]) == expected


def test_there_is_one_start_token():
    template = "{{ bos_token }}{% for m in messages %}{{ m.content }}{% endfor %}"
    with load_model(random_model("llama-spm"), chat_template=template) as model:
        assert model.tokens([Message("user", "hi")]).count(1) == 1


@pytest.mark.parametrize(
    "family", ["gemma-2", "Mistral-Nemo", "Llama-3.2", "Phi-3.5", "Qwen3", "SmolLM3", "granite"]
)
def test_real_templates_keep_every_message_and_no_date(family):
    files = sorted(samples().glob(f"*{family}*.jinja"))
    assert files
    for file in files:
        text = rendered(file.read_text(encoding="utf-8"))
        places = [text.index(message.content) for message in TALK]
        assert places == sorted(places), file.name
        assert "\ue000" not in text


def test_a_template_that_demands_alternating_roles_works():
    source = """{% for m in messages %}{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}
        {{ raise_exception('Roles must alternate') }}{% endif %}[{{ m.content }}]{% endfor %}"""
    assert rendered(source).startswith("[RULES\n\nGOAL")


def test_a_broken_template_names_the_cure():
    with pytest.raises(ModelError, match="--chat-template"):
        rendered("{% for")
