import pytest

from onbelay import Agent
from onbelay.tools.text.words import has_stem, stems
from tests.scripts import Recorder, answer, call, fill, use


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_words_are_counted_in_any_case_and_encoding(folder, encoding):
    fill(folder, {"a.txt": "Café, CAFÉ; café!\r\nDon’t stop. Don't.".encode(encoding)})
    result = use(folder, "count_word_frequency", path="a.txt", top=2)
    guessed = "\nIt fits several encodings, and was read as Windows-1252." * (encoding == "cp1252")
    assert result.content == "6 words. Most frequent: café (3), don't (2)" + guessed


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030"])
def test_chinese_is_split_into_words(folder, encoding):
    fill(folder, {"a.txt": "市场增长很快。我们看好市场，市场也需要产品。".encode(encoding)})
    assert "Most frequent: 市场 (3)" in use(folder, "count_word_frequency", path="a.txt").content


def test_a_file_longer_than_the_window_is_summarised_whole(folder):
    fill(folder, {"long.txt": "".join(f"Sentence number {n} is here.\n" for n in range(2000))})
    actions = [call("generate_summary", path="long.txt", length=5), answer()]
    model = Recorder(actions, replies=iter(lambda: {"summary": "One two. Three four five six."}, 0))
    events = list(Agent(model, workspace=folder).stream("Summarise long.txt."))
    read = "".join(r.messages[0].content for r in model.requests if r.decision is None)
    assert all(f"number {n} is" in read for n in range(2000))
    assert all(model.measure(request.messages) < model.context for request in model.requests)
    finished = next(event for event in events if event.type == "call_finished")
    assert finished.outcome.result.content == "One two.\n[Cut to length.]"
    assert finished.usage.read > model.context


def test_a_real_model_summarises(folder, medium):
    fill(folder, {"a.txt": "The bridge closes on Monday for repairs. It opens again in May. " * 3})
    agent = Agent(medium, workspace=folder)
    summary = agent.call("generate_summary", {"path": "a.txt", "length": 20}).result().answer
    assert "bridge" in summary.lower()


@pytest.mark.parametrize(
    "forms",
    ["levy levies", "company companies", "try tried", "run running", "takings", "movie movies"],
)
def test_each_form_of_a_word_finds_the_others(forms):
    (stem,) = stems(forms)
    assert all(has_stem(f"the {form}.", stem, shortest_start=4) for form in forms.split())


def test_a_short_stem_or_a_number_is_not_found_in_a_longer_one():
    assert not has_stem("a level", "lev", 4) and not has_stem("inv-20451", "2045", 4)
