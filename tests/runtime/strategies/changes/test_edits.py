import io
import random

import docx
import pytest

from onbelay import Agent, Aids, Permissions, Policy, ScriptedModel, ToolError, tool, undo
from onbelay.runtime.strategies.changes.calls import Rewrite
from onbelay.runtime.strategies.changes.excerpt import Excerpt
from tests.runtime.strategies.changes.acting import FILES, change, changed
from tests.scripts import answer, call, contents, fill, onbelay, play, script_file, use, yes

CHOIR = FILES["choir.txt"].replace("\r", "")
WITHOUT_LENA = "Ines\nJonas\nNoor\nIrene\n"
LENA = ("Lena has left the choir", "edit_file.")
SAVED = {"choir.txt": WITHOUT_LENA.replace("\n", "\r\n")}


def test_an_edit_finds_its_file_keeps_its_form_and_is_reported_by_code(folder):
    result, *_ = change(folder, *LENA, edit=WITHOUT_LENA)
    assert changed(folder) == SAVED
    assert result.answer == (
        "Changed choir.txt.\n- Lena\nNo second attempt confirmed it.\n"
        f"To take it back: onbelay undo {result.run_id}"
    )
    assert not result.checked
    undo(result.run_id)
    assert not changed(folder)


def test_a_dry_run_shows_the_same_and_applies_nothing(folder, memory):
    result, *_ = change(folder, *LENA, dry_run=True, options={"memory": memory}, edit=WITHOUT_LENA)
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


@pytest.mark.parametrize(
    ("bad", "reason"), [(CHOIR, "changes nothing"), ("Ines\n", "leaves out lines")]
)
def test_a_bad_rewrite_goes_back_and_is_never_done(folder, bad, reason):
    result, model, _ = change(folder, *LENA, edit=bad, pick="changed")
    assert (result.status, changed(folder)) == ("gave_up", {})
    assert result.reason.startswith("Nothing changed.") and reason in model.prompts["edit"][1]
    assert change(folder, *LENA, edit=[bad, WITHOUT_LENA], pick="changed")[0].status == "done"


MODULE = "".join(f"def f{n}():\n    return {n}\n\n" for n in range(40))


@pytest.mark.parametrize(
    ("name", "old", "goal", "kind", "bad", "reason"),
    [
        (
            "app.py",
            MODULE,
            "app: f0 gives 7",
            "change",
            "def f0():\n    return 7\n# rest as before\n",
            "leaves out",
        ),
        ("app.txt", "Ana Nunez\n", "In app it is Núñez", "change", "Ana Nuúñez\n", "spell Núñez"),
        ("app.txt", "pen 1\nink 2\n", "Put glue 3 in app", "add", "pen 1\nglue 3\n", "replaces"),
        ("app.txt", "Dear Al\n", "Sign app", "add", "Dear Al\n[Your name]\n", "placeholder"),
        (
            "app.json",
            '{"a": 1, "port": 1}\n',
            "app port 2",
            "change",
            '{"port": 2}\n',
            "leaves out a",
        ),
        ("app.json", '{"port": 1}\n', "app port 2", "change", '{"port": 2\n', "parse"),
        ("app.yaml", "port: 1\n", "app port 2", "change", "port: 1\nport: 2\n", "twice"),
        ("app.toml", "port = 1\n", "app port is x", "change", "port = x\n", "parse"),
        ("app.ini", "[a]\nport = 1\n", "app port 2", "add", "[a]\nport = 1\nport = 2\n", "parse"),
        ("app.xml", "<a>1</a>\n", "app 2", "change", "<a>2</b>\n", "parse"),
        ("app.py", "x = 1\n", "app: x is now", "change", "x = time.time()\n", "uses time"),
    ],
    ids=range(11),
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


def test_a_line_that_the_model_keeps_copying_is_asked_about_by_itself(folder):
    change(folder, *LENA, edit=CHOIR, pick="removed")
    assert changed(folder) == SAVED


def test_a_heading_is_not_removed_for_a_line_that_is_gone_already(folder):
    fill(folder, {"band.txt": (text := "Band members\nAda\nBo\n")})
    replies = {"edit": text, "pick": ["band.txt", "removed"]}
    result, *_ = change(folder, "Cy left the band", "edit_file.", **replies)
    assert (result.status, changed(folder)) == ("gave_up", {"band.txt": text})


def test_lines_that_are_dropped_beside_the_change_are_put_back(folder):
    fill(folder, {"app.ini": "; by hand\n[web] \nport = 1\n"})
    change(folder, "app port 2", "edit_file.", edit="[web]\nport = 2\n")
    assert changed(folder) == {"app.ini": "; by hand\n[web] \nport = 2\n"}


def test_the_name_that_the_model_writes_above_the_text_is_no_part_of_it(folder):
    change(folder, *LENA, edit=f"choir.txt:\n{WITHOUT_LENA}")
    assert changed(folder) == SAVED


def test_neighbours_of_the_change_are_not_lost(folder):
    fill(folder, {"app.txt": (old := "milk 1\ntea 2\neggs 1\nham 1\n")})
    change(folder, "app tea 3", "edit_file.", edit="tea 3\nham 1\n", pick="app.txt")
    assert changed(folder) == {"app.txt": old.replace("2", "3")}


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


def test_a_value_that_nobody_gave_is_asked_for_and_the_answer_is_used(folder):
    fill(folder, {"app.ini": "port = 1\n"})
    replies = {"edit": ["port = 8080\n", "port = 91\n"]}
    result, _, agent = change(folder, "The app has a new port", "edit_file.", **replies)
    assert (result.status, changed(folder)) == ("needs_human", {"app.ini": "port = 1\n"})
    assert agent.resume(result.run_id, answer="91").status == "done"
    assert changed(folder) == {"app.ini": "port = 91\n"}


@pytest.mark.parametrize(("approve", "status"), [(True, "done"), (False, "gave_up")])
def test_news_with_no_memory_to_keep_it_is_offered_as_an_edit(folder, approve, status):
    result, model, agent = change(folder, LENA[0], "keep_note.", edit=WITHOUT_LENA)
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
    calls = Rewrite("a.txt", text, excerpt.replaced("\n".join(part) + "\n")).calls()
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
    calls = Rewrite("a.txt", old, Excerpt.around("a.txt", old, [], 1000).replaced(new)).calls()
    use(folder, "change_files", calls=[one.model_dump() for one in calls])
    assert contents(folder) == {"a.txt": new.encode()}


def test_a_real_model_rewrites_a_file_inside_its_fence(folder, medium):
    fill(folder, {"app.ini": "[server]\nport = 8080\nworkers = 4\n"})
    result = Agent(medium, workspace=folder).run("Set the port in app.ini to 9090.", job="edit")
    assert (result.status, contents(folder)) == (
        "done",
        {"app.ini": b"[server]\nport = 9090\nworkers = 4\n"},
    )


@pytest.mark.parametrize(
    ("first", "checked"),
    [("Ines\nJonas\nNoor\nIrene\n", True), ("Ines\nJonas\nNoor\nIrene\nOmar\n", False)],
)
def test_a_second_attempt_checks_an_edit_or_outvotes_it(folder, first, checked):
    right = "Ines\nJonas\nNoor\nIrene\n"
    replies = {"edit": first, "planned_edit": right, "edit_kind": "remove"}
    result, *_ = change(folder, "Lena has left the choir", "edit_file.", **replies)
    assert (changed(folder), result.checked) == (
        {"choir.txt": right.replace("\n", "\r\n")},
        checked,
    )


@pytest.mark.parametrize(("choice", "ticks"), [("A", 1), ("B", 3)])
def test_a_change_that_runs_on_through_a_list_is_put_to_the_model(folder, choice, ticks):
    chores = "- [ ] Sweep the yard\n- [ ] Oil a hinge\n- [ ] Feed hens\n"
    fill(folder, {"chores.md": chores})
    marks, every = "edit_file. chores.md: write", chores.replace("[ ]", "[x]")
    change(folder, "Tick the yard in chores.md", marks, edit=every, pick=choice)
    assert contents(folder)["chores.md"].decode() == chores.replace("[ ]", "[x]", ticks)


def test_a_bug_is_mended_where_the_named_function_is_defined(folder):
    own = "def half_of(n):\n    return n // 3\n"
    fill(folder, {"a.py": own, "half.py": "from a import half_of\n\nwrong = half_of(2)\n"})
    replies = {"edit_kind": "fix_bug", "edit": own.replace("3", "2"), "pick": "half.py"}
    change(folder, "half_of is wrong", "edit_file.", **replies)
    assert contents(folder)["a.py"].decode() == replies["edit"]


def test_a_reply_with_only_one_section_changes_only_that(folder):
    old = "[door]\nname = a\nwait = 4\nbell = on\n\n[gate]\n; seconds\nname = b\nwait = 4\n"
    fill(folder, {"site.ini": old})
    reply = "[gate]\nname = b\nwait = 9\n"
    change(folder, "The gate's wait is 9 in site.ini", "edit_file. site.ini: write", edit=reply)
    assert contents(folder)["site.ini"].decode() == old[:-2] + "9\n"
