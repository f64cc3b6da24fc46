import io
import random

import docx
import pytest

from onbelay import Agent, Aids, Journal, Permissions, Policy, ScriptedModel, ToolError, tool, undo
from onbelay.runtime.journal.state import RunState
from onbelay.runtime.strategies.changes.calls import calls_for_rewrite
from onbelay.runtime.strategies.changes.excerpt import Excerpt
from onbelay.runtime.traces.answers import without_verdict
from tests.runtime.strategies.changes.acting import FILES, change, changed
from tests.scripts import Actor, answer, call, contents, fill, onbelay, play, script_file, use, yes

CHOIR = FILES["choir.txt"].replace("\r", "")
WITHOUT_LENA = "Ines\nJonas\nNoor\nIrene\n"
LENA = ("Lena has left the choir", "edit_file.")
REMOVED = {"edit": WITHOUT_LENA, "edit_kind": "remove"}
SAVED = {"choir.txt": WITHOUT_LENA.replace("\n", "\r\n")}


def test_an_edit_finds_its_file_keeps_its_form_and_is_reported_by_code(folder):
    result, *_ = change(folder, *LENA, **REMOVED)
    assert changed(folder) == SAVED
    assert result.answer == (
        "Changed choir.txt.\n- Lena\nNo second attempt confirmed it.\n"
        f"To take it back: onbelay undo {result.run_id}"
    )
    assert not result.checked
    with Journal() as journal:
        shown = without_verdict(result.answer, RunState.of(journal.events(result.run_id)))
    assert shown == result.answer.replace("No second attempt confirmed it.\n", "")
    undo(result.run_id)
    assert not changed(folder)


def test_a_dry_run_shows_the_same_and_applies_nothing(folder, memory):
    result, *_ = change(folder, *LENA, dry_run=True, options={"memory": memory}, **REMOVED)
    assert (result.status, changed(folder), list(memory.notes())) == ("done", {}, [])
    assert result.answer.startswith("Changed choir.txt.\n- Lena\nNo second attempt")
    assert result.answer.endswith("none of that was applied.")


def test_a_dry_run_neither_asks_nor_calls_a_tool_with_effects(folder, tmp_path):
    fill(folder, FILES)
    script = script_file(tmp_path / "s", [call("delete_files", pattern="*.txt"), answer()])
    done = onbelay("run", "Go.", "-w", folder, "-m", script, "--dry-run", "--no-memory")
    assert (done.returncode, changed(folder), len(contents(folder))) == (0, {}, 3)
    assert "onbelay undo" not in done.stderr and "dry run" in done.stderr

    @tool(risk="write")
    def post() -> str:
        raise AssertionError

    run = Agent(ScriptedModel([call("post"), answer()]), [post], folder, approver=yes)
    events = [e for e in run.stream("Go.", dry_run=True) if e.type == "call_finished"]
    assert events[0].outcome.result.error_code == "dry_run"


def test_a_text_that_is_only_copied_goes_back_and_is_never_done(folder):
    result, model, _ = change(folder, *LENA, edit=CHOIR)
    assert (result.status, changed(folder)) == ("gave_up", {})
    assert result.reason.startswith("Nothing changed.")
    assert "changes nothing" in model.prompts["edit"][1]
    assert change(folder, *LENA, edit=[CHOIR, WITHOUT_LENA])[0].status == "done"


@pytest.mark.parametrize(
    ("name", "old", "goal", "kind", "bad", "reason"),
    [
        ("app.json", '{"port": 1}\n', "app port 2", "change", '{"port": 2\n', "parse"),
        ("app.yaml", "port: 1\n", "app port 2", "change", "port: 1\nport: 2\n", "twice"),
        ("app.toml", "port = 1\n", "app port is x", "change", "port = x\n", "parse"),
        ("app.ini", "[a]\nport = 1\n", "app port 2", "add", "[a]\nport = 1\nport = 2\n", "parse"),
        ("app.xml", "<a>1</a>\n", "app 2", "change", "<a>2</b>\n", "parse"),
        ("app.py", "x = 1\n", "app: x is now", "change", "x = time.time()\n", "uses time"),
    ],
    ids=range(6),
)
def test_a_check_that_keeps_failing_leaves_the_file(folder, name, old, goal, kind, bad, reason):
    fill(folder, {name: old})
    result, *_ = change(folder, goal, "edit_file.", edit=bad, edit_kind=kind, pick=name)
    assert (result.status, changed(folder)) == ("gave_up", {name: old})
    assert reason in result.reason


def test_a_figure_of_the_goal_that_is_left_out_is_brought_up_once(folder):
    fill(folder, {"app.ini": "[a]\nport = 1\npool = 1\n"})
    half, whole = "[a]\nport = 22\npool = 1\n", "[a]\nport = 22\npool = 33\n"
    result, *_ = change(folder, "app port 22, pool 33", "edit_file.", dry_run=True, edit=half)
    assert "The request has 33, and the change does not." in result.answer
    change(folder, "app port 22, pool 33", "edit_file.", edit=[half, whole])
    assert changed(folder) == {"app.ini": whole}


@pytest.mark.parametrize(
    "wrong",
    [
        call("write_file", path="out.txt", content="Error: There is no file gone.txt."),
        call("run_python", code="open('app.json', 'a').write(',')"),
    ],
)
def test_the_general_loop_writes_no_error_text_and_breaks_no_format(folder, wrong):
    fill(folder, {"app.json": "{}"})
    actions = [call("read_file", path="gone.txt"), wrong, answer(), answer()]
    _, results = play(folder, actions, aids=Aids(first_look=False))
    assert (results[1].error_code, contents(folder)) == ("bad_content", {"app.json": b"{}"})


def test_a_number_is_not_replaced_inside_another(folder):
    fill(folder, {"fees.txt": "20, 20.50, 120 on 2026-01-20\n"})
    replies = {"edit_kind": "replace_all", "replace": 'Replace "20" with "25"'}
    change(folder, "Fees of 20 are 25", "edit_file.", **replies)
    assert changed(folder) == {"fees.txt": "25, 20.50, 120 on 2026-01-20\n"}


def test_of_a_long_file_only_the_places_that_are_meant_are_written_again(folder):
    text = "".join(f"[pump{n}]\nspeed = {n}\n\n" for n in range(500))
    fill(folder, {"pumps.ini": text})
    reply = "[pump30]\nspeed = 7\n\n[pump400]\nspeed = 7\n\n"
    _, model, _ = change(folder, "Run pump30 and pump400 at 7", "edit_file.", edit=reply)
    wanted = text.replace("= 30\n", "= 7\n").replace("= 400\n", "= 7\n")
    assert changed(folder) == {"pumps.ini": wanted} and len(model.prompts["edit"][0]) < 200


@pytest.mark.parametrize(("approve", "status"), [(True, "done"), (False, "gave_up")])
def test_news_with_no_memory_to_keep_it_is_offered_as_an_edit(folder, approve, status):
    result, model, agent = change(folder, LENA[0], "keep_note.", **REMOVED)
    assert (result.status, changed(folder)) == ("needs_human", {})
    assert agent.resume(result.run_id, approve=approve).status == status
    assert (bool(changed(folder)), len(model.prompts["edit"])) == (approve, 1)


def test_a_note_that_is_to_go_in_a_named_file_is_an_edit(folder, memory):
    replies = {
        "edit": "Leeks and potatoes.\n42\n",
        "edit_kind": "add",
        "options": {"memory": memory},
    }
    change(folder, "Save the number 42 to soup.txt", "keep_note. soup.txt: write", **replies)
    assert changed(folder) == {"soup.txt": replies["edit"]}


def test_of_two_files_with_one_name_only_one_is_edited(folder):
    fill(folder, dict.fromkeys(["dev/app.ini", "prod/app.ini"], "port = 1\n"))
    replies = {"edit": "port = 2\n", "pick": "dev/app.ini"}
    change(folder, "Port 2 in the dev app.ini", "edit_file. app.ini: write", **replies)
    assert changed(folder) == {"dev/app.ini": "port = 2\n", "prod/app.ini": "port = 1\n"}


HOSTS = {
    "web.ini": "db = old.lan\nb = bold.lan\n",
    "jobs.yaml": "db: old.lan\n",
    "log.md": "old.lan\n",
}
SWAP = {
    "edit_kind": "replace_all",
    "replace": 'Replace "old.lan" with "new.lan"',
    "pick": "web.ini",
}


def test_a_value_is_replaced_in_the_files_that_the_goal_speaks_of(folder):
    fill(folder, HOSTS)
    result, *_ = change(folder, "Web and jobs use new.lan, not old.lan", "edit_file.", **SWAP)
    wanted = {"web.ini": "db = new.lan\nb = bold.lan\n", "jobs.yaml": "db: new.lan\n"}
    assert changed(folder, HOSTS) == wanted and "also stands in log.md" in result.answer


def test_several_files_change_together_or_not_at_all(folder):
    fill(folder, HOSTS)
    (folder / "web.ini").chmod(0o444)
    result, *_ = change(folder, "Web and jobs use new.lan, not old.lan", "edit_file.", **SWAP)
    assert (result.status, changed(folder, HOSTS)) == ("gave_up", {})
    assert "web.ini is marked read-only" in result.reason


def refusing(call):
    if call.tool_name == "delete_files":
        raise ToolError("not_allowed", "Never.")


@pytest.mark.parametrize(
    "options",
    [{"policy": Policy(rules=[refusing])}, {"permissions": Permissions(tools=["change_files"])}],
)
def test_rules_and_the_allow_list_hold_inside_a_batch(folder, options):
    fill(folder, FILES)
    batch = call("change_files", calls=[{"tool_name": "delete_files", "input": {"pattern": "*"}}])
    _, results = play(folder, [batch, answer()], approver=yes, **options)
    assert (results[0].error_code, len(contents(folder))) == ("not_allowed", 3)


def test_a_word_document_keeps_its_formats(folder):
    document = docx.Document()
    paragraph = document.add_paragraph("The fair is on ")
    paragraph.add_run("Monday").bold = True
    paragraph.add_run(" at noon.").add_break(docx.enum.text.WD_BREAK.PAGE)
    document.add_paragraph("Bring cake", "List Bullet")
    document.add_table(1, 2).cell(0, 0).text = "Fee"
    document.tables[0].cell(0, 1).text = "2"
    document.save(folder / "fair.docx")
    reply = "A fair is on Friday at one.\nBring cake\nBring tea\nFee | 3\n"
    result, *_ = change(
        folder, "The fair: Friday, tea, fee 3", "edit_file.", edit=reply, pick="fair.docx"
    )
    assert result.status == "done", result.reason
    document = docx.Document(io.BytesIO(contents(folder)["fair.docx"]))
    assert [(run.text, run.bold) for run in document.paragraphs[0].runs][1] == ("Friday", True)
    assert [(p.text, p.style.name) for p in document.paragraphs][2] == ("Bring tea", "List Bullet")
    assert document.element.xml.count("<w:br") == 1
    assert document.tables[0].cell(0, 1).text == "3" and "+ Fee | 3" in result.answer


@pytest.mark.parametrize("seed", range(30))
def test_any_edit_keeps_the_bytes_outside_it_and_undo_restores_the_rest(folder, seed):
    chance = random.Random(seed)
    words = ["a", "b", "ab", "", "é"] if seed % 2 else [f"é {n}" for n in range(300)]
    old = chance.choices(words, k=chance.choice([6, 250]))
    ends = chance.choice([["\n"], ["\r\n"], ["\n"] if seed % 2 else ["\n", "\r\n"]])
    endings = [*chance.choices(ends, k=len(old)), chance.choice(["", ends[0]])]
    old, encoding = [*old, "z"], chance.choice(["utf-8", "utf-8-sig", "utf-16"])
    saved = "".join(map(str.__add__, old, endings)).encode(encoding)
    fill(folder, {"a.txt": saved})
    text = "\n".join(old) + "\n" * bool(endings[-1])
    excerpt = Excerpt.around("a.txt", text, chance.sample(range(len(old)), 2), 1000)
    part, new = excerpt.text.splitlines(), list(old)
    for index in chance.sample(range(len(part)), 2):
        part[index] = new[excerpt.shown[index]] = f"new {index}"
    calls = calls_for_rewrite("a.txt", text, excerpt.replaced("\n".join(part) + "\n"))
    batch = call("change_files", calls=[one.model_dump() for one in calls])
    result, _ = play(folder, [batch, answer()])
    assert contents(folder) == {"a.txt": "".join(map(str.__add__, new, endings)).encode(encoding)}
    undo(result.run_id)
    assert contents(folder) == {"a.txt": saved}


@pytest.mark.parametrize("seed", range(20))
def test_the_calls_for_a_rewrite_give_exactly_the_new_text(folder, seed):
    chance = random.Random(seed)
    old, new = (
        "".join(chance.choices(["a\n", "b\n", "ab\n", "\n"], k=k)) + "z\n" * chance.randint(0, 1)
        for k in (6, chance.randint(3, 8))
    )
    fill(folder, {"a.txt": old})
    calls = calls_for_rewrite("a.txt", old, Excerpt.around("a.txt", old, [], 1000).replaced(new))
    use(folder, "change_files", calls=[one.model_dump() for one in calls])
    assert contents(folder) == {"a.txt": new.encode()}


def test_a_real_model_edits_a_file_under_the_grammars(folder, medium):
    class Editor(Actor):
        """So small a model often misreads the kind of edit, so it only makes the edit."""

        def complete(self, request):
            is_an_edit = request.messages[0].content.startswith("You edit")
            return (medium if is_an_edit else super()).complete(request)

    fill(folder, {"app.ini": "[server]\nport = 8080\nworkers = 4\n"})
    agent = Agent(Editor(), workspace=folder, approver=yes)
    assert agent.run("Set the port in app.ini to 9090.", job="edit").status == "done"
    assert contents(folder) == {"app.ini": b"[server]\nport = 9090\nworkers = 4\n"}


@pytest.mark.parametrize(
    ("first", "checked"),
    [("Ines\nJonas\nNoor\nIrene\n", True), ("Ines\nJonas\nNoor\nIrene\nOmar\n", False)],
)
def test_a_second_attempt_checks_an_edit_or_outvotes_it(folder, first, checked):
    right = "Ines\nJonas\nNoor\nIrene\n"
    replies = {"edit": first, "planned_edit": right, "whole_edit": right, "edit_kind": "remove"}
    result, *_ = change(folder, "Lena has left the choir", "edit_file.", **replies)
    assert (changed(folder), result.checked) == (
        {"choir.txt": right.replace("\n", "\r\n")},
        checked,
    )


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ("tea 3\nham 1\n", "leaves out lines"),
        ("app.txt:\nmilk 1\ntea 3\neggs 1\nham 1\n", "starts with the file's name"),
    ],
)
def test_a_slip_beside_the_change_goes_back(folder, slip, hint):
    fill(folder, {"app.txt": (old := "milk 1\ntea 2\neggs 1\nham 1\n")})
    replies = {"edit": [slip, old.replace("2", "3")], "planned_edit": slip, "pick": "app.txt"}
    result, model, _ = change(folder, "app tea 3", "edit_file.", **replies)
    assert changed(folder) == {"app.txt": old.replace("2", "3")} and not result.checked
    assert hint in model.prompts["edit"][1]


@pytest.mark.parametrize(
    "goal", ["Correct the spelling in a.txt", "Spell each entry of a.txt right"]
)
def test_an_edit_for_the_whole_of_a_long_text_sees_every_line(folder, goal):
    lines = [
        f"On day {n} we {'recieved' if n % 40 == 9 else 'had'} a long letter.\n" for n in range(90)
    ]
    fill(folder, {"a.txt": (old := "".join(["Entry book\n", *lines]))})
    pieces = [piece.text for piece in Excerpt.pieces(old, 1000)]
    replies = {"edit": [text.replace("ie", "ei") for text in pieces[::-1]], "reach": "all over"}
    _, model, _ = change(folder, goal, "edit_file. a.txt: write", **replies)
    assert changed(folder) == {"a.txt": old.replace("ie", "ei")} and len(pieces) > 2
    assert all(line in "".join(model.prompts["edit"]) for line in lines)


def test_a_value_that_nobody_gave_is_asked_for_and_the_answer_is_used(folder):
    fill(folder, {"app.ini": "port = 1\n"})
    replies = {"edit": ["port = 8080\n", "port = 91\n"]}
    result, _, agent = change(folder, "The app has a new port", "edit_file.", **replies)
    assert (result.status, changed(folder)) == ("needs_human", {"app.ini": "port = 1\n"})
    assert agent.resume(result.run_id, answer="91").status == "done"
    assert changed(folder) == {"app.ini": "port = 91\n"}
