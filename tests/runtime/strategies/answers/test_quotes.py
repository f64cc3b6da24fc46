"""An answer from a document comes with its quotation, and is checked only if that bears it out."""

import pytest

from onbelay.models.model import Message
from onbelay.runtime.strategies.answers.quotes import Source, quoting_form
from tests.runtime.strategies.answers.test_look_ups import ask
from tests.scripts import fill, pdf, use

RENT = ("The rent is 950.", "950")


def caveats(result):
    return " ".join(item.source for item in result.evidence if item.kind == "caveat")


def test_two_readings_that_agree_with_the_quotation_are_checked(folder):
    result, _ = ask(folder, "What is the rent?", read="It is 950.", quote=RENT)
    quote = result.evidence[0]
    assert (result.answer, result.checked) == ("It is 950.", True)
    assert (quote.kind, quote.source, quote.text) == ("quote", "lease.txt, line 1", RENT[0])


def test_at_low_effort_there_is_one_reading_and_still_a_quotation(folder):
    result, model = ask(folder, "What is the rent?", agent={"effort": "low"}, read="It is 950.")
    assert not result.checked and not model.prompts["quote"] and "950" in result.evidence[0].text


def test_a_third_reading_breaks_a_tie_and_that_is_no_evidence(folder):
    fill(folder, {"deposit.txt": "The rent deposit is 400."})
    result, _ = ask(folder, "What is the rent?", read="400.", quote=RENT, reasoned=("950",))
    assert (result.answer, result.checked) == ("950", False) and "2 of 3" in caveats(result)


@pytest.mark.parametrize(
    ("goal", "files", "doubt"),
    [
        ("What is the rent for Elm Road?", {}, "does not mention Elm, Road"),
        ("What is the rent in 2031?", {}, "does not mention 2031"),
        ("What is the rent?", {"old.txt": "The rent is 800."}, "old.txt has a passage"),
    ],
)
def test_a_true_quotation_that_is_beside_the_point_is_not_checked(folder, goal, files, doubt):
    fill(folder, files)
    result, _ = ask(folder, goal, read="It is 950.", quote=RENT)
    assert not result.checked and doubt in caveats(result)


def test_a_quotation_from_a_long_pdf_names_its_page(folder):
    fill(folder, {"rules.pdf": pdf(*["Nothing of note. " * 5] * 20, "The pool shuts at 9.")})
    said = {"read": "At 9.", "quote": ("The pool shuts at 9.", "9")}
    result, _ = ask(folder, "When does the pool shut?", **said)
    assert result.evidence[0].source == "rules.pdf, page 21" and result.checked


def test_what_the_goals_words_miss_is_found_by_other_words(folder):
    filler = "Am Montag ist nichts geschehen.\n" * 90
    fill(folder, {"regeln.txt": f"{filler}\nDas Schwimmbad schließt um 21 Uhr.\n\n{filler}"})
    said = {"pick": "regeln.txt", "read": "At 21."}
    result, _ = ask(folder, "When does the pool shut?", words="Schwimmbad, Becken", **said)
    assert result.answer == "At 21." and result.evidence[0].source == "regeln.txt, line 92"


def test_a_search_shows_sentences_of_a_long_paragraph_and_their_heading(folder):
    dull = "Nothing much happened in that year. " * 20
    text = f"# Petrol\n\n{dull}It costs 2. {dull}\n\n# Diesel\n\n{dull}It costs 3. {dull}"
    fill(folder, {"fuel.md": text})
    best = use(folder, "search_files", query="What does diesel cost?").content.split("\n")[1]
    assert best.startswith("fuel.md:7: (Diesel)") and "costs 3" in best and len(best) < 150


def test_a_real_model_can_quote_only_what_the_source_says(small):
    sources = [
        Source("a", 'Otters "hold hands" asleep.\nHerons stand still.'),
        Source("b", "Ørn é"),
    ]
    for seed in range(1, 4):
        asked = [Message("user", "Quote a poem about dragons.")]
        form = quoting_form(sources)
        reply = small.complete(type(form)(40, grammar=form.grammar, seed=seed).request(asked))
        first = reply.text.split("\n")[1].removeprefix("> ")
        assert any(first in " ".join(source.text.split()) for source in sources), first


@pytest.mark.parametrize(
    ("goal", "text", "said", "short"),
    [
        (
            "Any rule on pets?",
            "Pets are not allowed here.",
            "Pets are allowed here.",
            "not allowed",
        ),
        ("When is the fee due?", "The fee is due on 5 March.", "On 5 April.", "5 March"),
        ("The fee?", "The fee is 950.\nA key is 400.", "The fee is 400, a key 950.", "950"),
        ("The parking fee?", "The rent is 950.", "950.", "950"),
    ],
)
def test_an_answer_that_departs_from_its_quotation_is_not_checked(folder, goal, text, said, short):
    fill(folder, {"rules.txt": text})
    result, _ = ask(folder, goal, pick="rules.txt", read=said, quote=(text.split("\n")[0], short))
    assert (result.answer, result.checked) == (said, False)


def test_a_figure_from_beside_the_quotation_may_place_an_answer_in_words(folder):
    said = {
        "read": "Quayside, for the rent of 950.",
        "quote": ("Our agent is Quayside.", "Quayside"),
    }
    assert ask(folder, "Who is our agent?", **said)[0].checked
