"""Long source files, of which the model sees a definition and its uses."""

import pytest

from onbelay import Agent
from tests.runtime.strategies.changes.acting import change, changed
from tests.runtime.strategies.changes.test_code import fix, patch
from tests.scripts import GIVE_UP, Actor, fill, use

DECOY = "gross_price and grossPrice should also handle empty input, and the total"
PYTHON = {
    "head": f"import math\n\n\n# {DECOY}\n\n\n",
    "filler": "def step_{n}(value):\n    return value + {n}\n\n\n",
    "definition": "def gross_price(items):\n"
    + "".join(f"    part_{n} = items[{n}]\n" for n in range(45))
    + "    return math.fsum(items)\n",
    "tail": f'\n\nNOTE = "{DECOY}"\n\n\ndef checkout(cart):\n    first = 1\n    second = 2\n'
    "    if cart:\n        due = gross_price(cart)\n        print(due)\n    return first\n",
}
JAVASCRIPT = {
    "head": f'const fs = require("fs");\n\n// {DECOY}\n\n',
    "filler": "function step{n}(value) {{\n  return value + {n};\n}}\n\n",
    "definition": "const grossPrice = (items) => {\n"
    + "".join(f"  const part{n} = items[{n}];\n\n" for n in range(25))
    + "  return items.length;\n};\n",
    "tail": f'\nconst note = "{DECOY}";\n\nfunction checkout(cart) {{\n  let first = 1;\n'
    "  if (cart) {\n    first = grossPrice(cart);\n  } else {\n    first = 0;\n  }\n}\n",
}


def source(parts, fillers=40, broken=""):
    before, after = (
        "".join(parts["filler"].format(n=n) for n in range(start, start + fillers))
        for start in (0, fillers)
    )
    return f"{parts['head']}{broken}{before}{parts['definition']}\n\n{after}{parts['tail']}"


def shown_for(folder, goal, name, text):
    fill(folder, {name: text})
    _, model, _ = change(folder, goal, f"edit_file. {name}: write", edit="I need more.\n")
    return model.prompts["edit"][0].partition("Request:")[0]


@pytest.mark.parametrize("spelling", ["gross_price", "grossPrice", "the gross price"])
@pytest.mark.parametrize(
    ("name", "parts", "broken"),
    [
        ("shop.py", PYTHON, ""),
        ("shop.py", PYTHON, "def wrong(:\n    return = 1\n\n\n\f\n"),
        ("shop.js", JAVASCRIPT, ""),
        ("shop.js", JAVASCRIPT, "let = = 1;\nfunction wrong(a b) {}\n\n"),
    ],
    ids=["python", "broken python", "javascript", "broken javascript"],
)
def test_an_edit_sees_the_definition_whole_and_its_use(folder, name, parts, broken, spelling):
    goal = f"In {name}, make {spelling} also handle empty input"
    shown = shown_for(folder, goal, name, source(parts, broken=broken))
    assert parts["definition"] in shown and "checkout(cart)" in shown and "rice(cart)" in shown
    assert parts["head"].split("\n")[0] in shown and "step" not in shown.replace("step_0", "")
    assert DECOY not in shown or " " in spelling  # plain words may mean the comment


def test_an_excerpt_closes_the_blocks_that_it_opens(folder):
    shown = shown_for(folder, "Speed up grossPrice in shop.js", "shop.js", source(JAVASCRIPT))
    assert "  if (cart) {\n    first = grossPrice(cart);\n  } else {\n  }\n}\n" in shown


def test_the_definition_and_its_use_change_where_they_stand(folder):
    def edited(text):
        text = text.replace("def gross_price(items)", "@staticmethod\ndef gross_price(items, tax)")
        return text.replace("gross_price(cart)", "gross_price(cart, 0)")

    goal, old = "Give gross_price in shop.py a tax argument", source(PYTHON)
    excerpt = shown_for(folder, goal, "shop.py", old).split("```")[1].removeprefix("python\n")
    change(folder, goal, "edit_file. shop.py: write", edit=edited(excerpt))
    assert changed(folder) == {"shop.py": edited(old)}


@pytest.mark.parametrize(
    "goal", ["Reword the note on the total", 'Change "handle empty input" to "skip the checkout"']
)
def test_a_text_that_is_meant_is_still_found_by_its_words(folder, goal):
    assert DECOY in shown_for(folder, f"{goal} in shop.py", "shop.py", source(PYTHON))


def test_of_a_definition_that_is_too_long_it_sees_the_start_and_the_words(folder):
    body = [f"    part_{n} = items[{n}]\n" for n in range(400)]
    body[300] = "    discount = 5\n"
    text = source(PYTHON | {"definition": "def gross_price(items):\n" + "".join(body)})
    shown = shown_for(folder, "Double the discount in gross_price in shop.py", "shop.py", text)
    assert "def gross_price(items):\n    part_0" in shown and "discount = 5" in shown
    assert len(shown) < 3000


def test_a_file_of_thirty_thousand_lines(folder):
    shown = shown_for(folder, "Speed up gross_price in shop.py", "shop.py", source(PYTHON, 4000))
    assert PYTHON["definition"] in shown and len(shown) < 3000


@pytest.mark.slow
def test_a_repair_sees_the_function_that_the_failure_calls(folder):
    test = (
        "from shop import gross_price\n\n\ndef test_it():\n    assert gross_price([1] * 45) < 0\n"
    )
    files = {"shop.py": source(PYTHON), "test_shop.py": test}
    _, model, _ = fix(folder, patch("pass\n", "shop.py"), files=files)
    assert PYTHON["definition"] in model.prompts["repair"][0]
    assert DECOY not in model.prompts["repair"][0]


def ask(folder, goal, files):
    fill(folder, files)
    model = Actor([GIVE_UP], intent="tell it: search_files.", read="It sums.", pick=[*files][-1])
    return Agent(model, workspace=folder).run(goal), model


def test_the_file_that_defines_a_name_is_offered_first(folder):
    fill(folder, {"a_notes.md": DECOY, "b.py": f"# {DECOY}\n", "z.py": "def gross_price(): ...\n"})
    goal = "Make gross_price also handle empty input"
    _, model, _ = change(folder, goal, "edit_file.", pick="z.py", edit="gross_price = 1\n")
    assert model.prompts["pick"][0].index("- z.py") < model.prompts["pick"][0].index("- a_notes")
    assert model.prompts["pick"][0].index("- z.py") < model.prompts["pick"][0].index("- b.py")


def test_plain_words_do_not_put_code_above_a_document(folder):
    files = {"z.py": "def total(): ...\n", "trip.txt": "The total for the trip was 80.\n"}
    _, model = ask(folder, "What was the total for the trip?", files)
    assert model.prompts["read"][0].index("trip.txt") < model.prompts["read"][0].index("z.py")


def test_a_name_does_not_put_code_above_a_table_with_that_column(folder):
    files = {"z.py": "def net_price(): ...\n", "a.csv": "item,net_price\nTea,2\nCake,4\n"}
    _, model = ask(folder, "What is the net_price of tea?", files)
    assert model.prompts["pick"][0].index("- a.csv") < model.prompts["pick"][0].index("- z.py")


@pytest.mark.parametrize("place", ["", " in shop.js"])
def test_a_question_is_shown_the_definition_and_its_use(folder, place):
    _, model = ask(folder, f"What does grossPrice{place} return?", {"shop.js": source(JAVASCRIPT)})
    shown = model.prompts["read"][0]
    assert JAVASCRIPT["definition"] in shown and "function checkout(cart)" in shown
    assert "first = grossPrice(cart)" in shown and not (place and DECOY in shown)


def test_a_search_for_a_name_lists_its_definition_first(folder):
    fill(folder, {"a.md": DECOY, "shop.py": source(PYTHON)})
    first, second, *_ = use(folder, "search_files", query="gross_price").content.split("\n")
    assert first == "Defined in shop.py, lines 167-213: def gross_price(items):"
    assert second.startswith('"gross_price" occurs 5 times')
    assert "Defined" not in use(folder, "search_files", query="handle").content
