"""Edits, new files and moves, with a stand-in for the model."""

import random

import pytest

from onbelay import Agent, undo
from onbelay.runtime.strategies.edit import Rewrite, as_call
from tests.scripts import Actor, answer, contents, fill, use

FILES = {
    "choir.txt": "Ines\r\nJonas\r\nLena\r\nNoor\r\nIrene\r\n",
    "prices.csv": "item,price\nTea,2.50\nCake,4\n",
    "soup.txt": "Leeks and potatoes.\n",
}
WITHOUT_LENA = "Ines\nJonas\nNoor\nIrene\n"


def change(folder, goal, intent, history=(), **replies):
    fill(folder, FILES)
    model = Actor([answer("Done!")] * 2, intent=intent, **replies)
    agent = Agent(model, workspace=folder)
    return agent.run(goal, history=history), model, agent


def changed(folder):
    return {
        n: data.decode() for n, data in contents(folder).items() if data.decode() != FILES.get(n)
    }


def test_an_edit_finds_its_file_keeps_its_form_and_is_reported_by_code(folder):
    result, *_ = change(folder, "Lena has left the choir", "edit_file.", edit=WITHOUT_LENA)
    assert changed(folder) == {"choir.txt": WITHOUT_LENA.replace("\n", "\r\n")}
    assert result.answer == "Made 1 replacement in choir.txt.\n- Lena"
    undo(result.run_id)
    assert not changed(folder)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [("Ines\nJonas\nLena\nNoor\nIrene\n", "same text"), ("Ines\n", "leaves out lines")],
)
def test_a_bad_rewrite_goes_back_once(folder, bad, reason):
    result, model, agent = change(folder, "Lena has left the choir", "edit_file.", edit=bad)
    assert result.reason == "What exactly should change in choir.txt, and to what?"
    result = agent.resume(result.run_id, answer="Take her off.")
    assert (result.status, changed(folder)) == ("gave_up", {})
    assert reason in model.prompts["edit"][1]
    assert (
        change(folder, "Lena has left the choir", "edit_file.", edit=[bad, WITHOUT_LENA])[0].status
        == "done"
    )


def test_a_line_that_the_model_keeps_copying_is_asked_about_by_itself(folder):
    same = FILES["choir.txt"].replace("\r", "")
    change(folder, "Lena has left the choir", "edit_file.", edit=same, pick="removed")
    assert changed(folder) == {"choir.txt": WITHOUT_LENA.replace("\n", "\r\n")}


def test_lines_that_are_dropped_beside_the_change_are_put_back(folder):
    fill(folder, {"app.ini": "; by hand\n[web]\nport = 1\n"})
    change(folder, "app port 2", "edit_file.", edit="[web]\nport = 2\n")
    assert changed(folder) == {"app.ini": "; by hand\n[web]\nport = 2\n"}


def test_an_edit_must_still_parse(folder):
    fill(folder, {"app.json": '{"port": 1}\n'})
    _, model, _ = change(folder, "app port 2", "edit_file.", edit=['{"port": 2\n', '{"port": 2}\n'])
    assert "does not parse" in model.prompts["edit"][1]
    assert changed(folder) == {"app.json": '{"port": 2}\n'}


def test_of_a_long_file_only_a_region_is_written_again(folder):
    lines = [f"pump{n} = {n}\n" for n in range(500)]
    fill(folder, {"pumps.ini": "".join(lines)})
    region = "".join(lines[295:306]).replace("= 300", "= 7")
    _, model, _ = change(folder, "Set pump300 to 7 in pumps", "edit_file.", edit=region)
    assert changed(folder) == {"pumps.ini": "".join(lines).replace("= 300", "= 7")}
    assert len(model.prompts["edit"][0]) < 300


def test_a_value_that_nobody_gave_is_asked_for_and_the_answer_is_used(folder):
    replies = [FILES["prices.csv"].replace("2.50", new) for new in ("3.75", "2.80")]
    result, _, agent = change(folder, "Tea has a new price", "edit_file.", edit=replies)
    assert (result.status, changed(folder)) == ("needs_human", {})
    assert agent.resume(result.run_id, answer="2.80").status == "done"
    assert changed(folder) == {"prices.csv": replies[1]}


def test_a_name_in_code_is_replaced_in_each_file_that_has_it(folder):
    code = {"a.py": "def tally():\n    return 1\n", "b.py": "from a import tally\n"}
    fill(folder, code | {"notes.md": "tally\n"})
    new = {name: text.replace("tally", "total") for name, text in code.items()}
    change(folder, "Rename tally to total", "edit_file.", edit=[*new.values()], pick="a.py")
    assert changed(folder) == new | {"notes.md": "tally\n"}


@pytest.mark.parametrize(("approve", "status"), [(True, "done"), (False, "gave_up")])
def test_news_with_no_memory_to_keep_it_is_offered_as_an_edit(folder, approve, status):
    result, model, agent = change(
        folder, "Lena has left the choir", "keep_note.", edit=WITHOUT_LENA
    )
    assert (result.status, changed(folder)) == ("needs_human", {})
    assert agent.resume(result.run_id, approve=approve).status == status
    assert (bool(changed(folder)), len(model.prompts["edit"])) == (approve, 1)


@pytest.mark.parametrize("seed", range(25))
def test_the_call_for_a_rewrite_gives_exactly_the_new_text(folder, seed):
    chance = random.Random(seed)
    old, new = (
        "".join(chance.choices(["a\n", "b\n", "ab\n", "\n"], k=k)) + "z\n" * chance.randint(0, 1)
        for k in (6, chance.randint(3, 8))
    )
    fill(folder, {"a.txt": old})
    use(folder, "edit_file", **as_call(Rewrite("a.txt", old, new)).input)
    assert contents(folder) == {"a.txt": new.encode()}


def test_a_change_that_is_only_claimed_is_not_done(folder):
    result, *_ = change(folder, "Make a slide deck, talk.pptx", "create_file.")
    assert result.status == "gave_up" and "No tool has changed" in result.reason


def test_rows_go_from_the_query_to_the_file(folder):
    sql = "SELECT * FROM prices WHERE price < 3"
    result, *_ = change(folder, "Cheap prices into cheap.csv", "create_file.", sql=sql)
    assert (result.answer, changed(folder)) == (
        "Saved 1 row to cheap.csv.",
        {"cheap.csv": "item,price\nTea,2.50\n"},
    )


def test_a_text_is_written_from_its_sources_without_invented_figures(folder):
    texts = ["Tea is 19.99.\n", "Tea is 2.50.\n"]
    _, model, _ = change(
        folder, "A sign with the tea price", "create_file.", write=texts, name="sign.txt"
    )
    assert changed(folder) == {"sign.txt": texts[1]} and "19.99" in model.prompts["write"][1]


def test_save_that_takes_the_last_answer(folder):
    history, replies = [("Who sings?", "Ines and Noor.")], {"restate": "Save the singers as s.txt"}
    _, model, _ = change(
        folder, "save that as s.txt", "create_file.", history, write="Ines\nNoor\n", **replies
    )
    assert (
        changed(folder) == {"s.txt": "Ines\nNoor\n"}
        and "Ines and Noor." in model.prompts["write"][0]
    )


def test_only_the_files_that_are_meant_are_moved(folder):
    commands = 'mv "choir.txt" "text/choir.txt"\nmv "soup.txt" "text/"\n'
    result, *_ = change(
        folder, "Texts go in text", "manage_files.", meant=["yes", "no", "yes"], shell=commands
    )
    assert set(contents(folder)) == {"text/choir.txt", "text/soup.txt", "prices.csv"}
    assert result.answer == "Moved choir.txt to text/choir.txt.\nMoved soup.txt to text/soup.txt."


@pytest.mark.parametrize("meant", [["no"], ["yes", "no", "yes"]])
def test_if_no_file_or_several_fit_one_name_the_user_is_asked(folder, meant):
    commands = 'mv "choir.txt" "final.txt"\nmv "soup.txt" "final.txt"\n'
    result, *_ = change(
        folder, "Call the text final.txt", "manage_files.", meant=meant, shell=commands
    )
    assert (result.status, changed(folder)) == ("needs_human", {})
    assert "do you mean: choir.txt" in result.reason


def test_a_copy_overwrites_nothing(folder):
    fill(folder, FILES)
    assert use(folder, "copy_file", path="soup.txt", to="choir.txt").error_code == "exists"
    assert not changed(folder)


def test_a_real_model_rewrites_a_file_inside_its_fence(folder, medium):
    fill(folder, {"app.ini": "[server]\nport = 8080\nworkers = 4\n"})
    result = Agent(medium, workspace=folder).run("Set the port in app.ini to 9090.", job="edit")
    assert (result.status, contents(folder)) == (
        "done",
        {"app.ini": b"[server]\nport = 9090\nworkers = 4\n"},
    )


def test_a_file_that_is_named_to_be_left_is_not_the_one_moved(folder):
    commands = 'mv "choir.txt" "old/"\nmv "prices.csv" "old/"\n'
    replies = {"meant": ["no", "yes"], "shell": commands}
    change(folder, "All but soup.txt into old", "manage_files. soup.txt: read", **replies)
    assert set(contents(folder)) == {"old/choir.txt", "old/prices.csv", "soup.txt"}


def test_a_change_that_was_made_in_part_is_not_done(folder):
    fill(folder, {"old/soup.txt": "Another."})
    commands = 'mv "choir.txt" "old/"\nmv "soup.txt" "old/"\n'
    result, *_ = change(
        folder, "Texts go", "manage_files.", meant=["yes", "no", "no", "yes"], shell=commands
    )
    assert result.status == "gave_up"
    assert (
        "Moved choir.txt" in result.reason and "Not done: soup.txt would overwrite" in result.reason
    )


def test_an_edit_among_equal_lines_lands_on_the_right_one(folder):
    fill(folder, {"a.txt": (old := "day\nok\nok\nok\n")})
    use(folder, "edit_file", **as_call(Rewrite("a.txt", old, "day\nok\nok\nfail\n")).input)
    assert contents(folder) == {"a.txt": b"day\nok\nok\nfail\n"}


def test_a_heading_is_not_removed_for_a_line_that_is_gone_already(folder):
    fill(folder, {"band.txt": (text := "Band members\nAda\nBo\n")})
    replies = {"edit": text, "pick": ["band.txt", "removed"]}
    result, *_ = change(folder, "Cy left the band", "edit_file.", **replies)
    assert (result.status, changed(folder)) == ("needs_human", {"band.txt": text})


def test_of_two_files_with_one_name_only_one_is_edited(folder):
    fill(folder, dict.fromkeys(["dev/app.ini", "prod/app.ini"], "port = 1\n"))
    replies = {"edit": "port = 2\n", "pick": "dev/app.ini"}
    change(folder, "Port 2 in the dev app.ini", "edit_file. app.ini: write", **replies)
    assert changed(folder) == {"dev/app.ini": "port = 2\n", "prod/app.ini": "port = 1\n"}


def test_a_mistyped_source_is_not_made_as_a_new_file(folder):
    result, *_ = change(folder, "Summarise suop.txt in a new file", "create_file.")
    assert (result.status, "soup.txt" in result.reason) == ("needs_human", True)
