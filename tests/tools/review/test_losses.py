"""No change loses or spoils what a file had."""

import os
import stat

import pytest
import xattr

from onbelay import Agent, ScriptedModel, UndoError, undo
from onbelay.tools.changes import change_set as changes
from tests.scripts import answer, call, contents, fill, play, use, yes

FORMS = [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\n"), ("cp1251", "\r\n")]
LINES = "".join(f"line {n} of the notes\n" for n in range(30))


def run(folder, *actions):
    result, results = play(folder, [*actions, answer()], approver=yes)
    assert all(one.status == "ok" for one in results), results
    return result.run_id


def code(text):
    return call("run_python", code=text)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_an_ascii_file_becomes_utf_8(folder):
    fill(folder, {"a.txt": "cafe\n"})
    use(folder, "edit_file", path="a.txt", old="cafe", new="café")
    assert contents(folder)["a.txt"] == "café\n".encode()


@pytest.mark.parametrize(("encoding", "end"), FORMS)
def test_a_replaced_file_keeps_its_form(folder, encoding, end):
    word = "Привет, это заметка" if encoding == "cp1251" else "Grüße vom Café"
    fill(folder, {"a.txt": f"{word}{end}one{end}".encode(encoding)})
    write = call("write_file", path="a.txt", content=f"{word}\ntwo\n")
    run(folder, call("read_file", path="a.txt"), write)
    assert contents(folder)["a.txt"] == f"{word}{end}two{end}".encode(encoding)


@pytest.mark.parametrize(
    "action",
    [
        call("write_file", path="notes.txt", content="42"),
        call("save_query", sql="SELECT 42", path="notes.csv"),
        code("open('notes.txt', 'w').write('42')"),
    ],
)
def test_replacing_what_the_run_has_not_read_asks(folder, action):
    fill(folder, before := {"notes.txt": LINES.encode(), "notes.csv": LINES.encode()})
    result, _ = play(folder, [action, answer()], "Save the number 42 to notes.txt and notes.csv")
    assert (result.status, contents(folder)) == ("needs_human", before)
    assert "has not read" in result.reason


def test_dropping_most_lines_asks_even_after_reading_them(folder):
    fill(folder, before := {"notes.txt": LINES.encode()})
    actions = [
        call("read_file", path="notes.txt"),
        call("write_file", path="notes.txt", content="42"),
    ]
    result, _ = play(folder, [*actions, answer()], "Save the number 42 to notes.txt")
    assert (result.status, contents(folder)) == ("needs_human", before)
    assert "drops most of notes.txt" in result.reason


def test_both_names_of_a_file_show_an_edit_and_its_undo(folder):
    fill(folder, {"a.txt": "one\n"})
    (other := folder.parent / "b.txt").hardlink_to(folder / "a.txt")
    for action in (
        call("edit_file", path="a.txt", old="one", new="two"),
        code("t = open('a.txt').read(); open('a.txt', 'w').write(t.replace('one', 'two'))"),
    ):
        edit = run(folder, action)
        assert other.read_text() == "two\n"
        undo(edit)
        assert other.read_text() == "one\n" and other.samefile(folder / "a.txt")


@pytest.mark.parametrize(
    "then",
    [
        call("move_files", pattern="a.txt", to="c.txt"),
        call("delete_files", pattern="a.txt"),
        call("edit_file", path="b.txt", old="two", new="three"),
    ],
)
def test_undo_restores_every_name_of_an_edited_file(folder, then):
    fill(folder, {"a.txt": "one"})
    (folder / "b.txt").hardlink_to(folder / "a.txt")
    undo(run(folder, call("edit_file", path="a.txt", old="one", new="two"), then))
    assert contents(folder) == {"a.txt": b"one", "b.txt": b"one"}
    assert (folder / "a.txt").samefile(folder / "b.txt")


def test_line_ends_change_only_on_purpose_and_a_write_says_if_it_did_nothing(folder):
    fill(folder, {"a.sh": "a\r\nb\r\n", "b.log": "1%\r2%\r3%\rdone\n"})
    assert "Nothing changed" in use(folder, "write_file", path="a.sh", content="a\nb\n").content
    use(folder, "edit_file", path="a.sh", old="\r\n", new="\n", every=True)
    use(folder, "write_file", path="b.log", content="x\ny\n")
    assert contents(folder) == {"a.sh": b"a\nb\n", "b.log": b"x\ny\n"}


def test_a_file_that_code_has_printed_has_been_seen(folder):
    fill(folder, {"a.txt": "keep\nDEBUG x\n"})
    commands = [call("run_command", command=c) for c in ("cat a.txt", "sed -i /DEBUG/d a.txt")]
    goal = "Edit a.txt."
    assert play(folder, [commands[1], answer()], goal)[0].status == "needs_human"
    assert play(folder, [*commands, answer()], goal)[0].status == "done"


def test_only_a_real_move_or_copy_takes_after_another_file(folder):
    fill(folder, {"fixed.txt": "hi\n", "tagged.txt": "one\n"})
    (folder / "fixed.txt").chmod(0o444)
    xattr.setxattr(folder / "tagged.txt", "user.tag", b"red")
    run(folder, code("print('hi', file=open('new.txt', 'w'))"))
    run(folder, call("run_command", command="mv tagged.txt b.txt && echo two >> b.txt"))
    assert mode(folder / "new.txt") & 0o200
    assert xattr.getxattr(folder / "b.txt", "user.tag") == b"red"


@pytest.mark.parametrize("damage", [lambda data: data[:5], lambda data: data.upper()])
def test_undo_refuses_a_damaged_copy(folder, home, damage):
    fill(folder, {"a.txt": LINES})
    edit = run(folder, call("edit_file", path="a.txt", old="", new="more"))
    for copy in (home / "runs" / edit / "blobs").iterdir():
        copy.write_bytes(damage(copy.read_bytes()))
    with pytest.raises(UndoError, match="damaged"):
        undo(edit)
    assert contents(folder)["a.txt"] == f"{LINES}more\n".encode()


def test_a_line_that_another_run_appended_meanwhile_is_a_conflict(folder):
    fill(folder, {"a.txt": "one\n"})
    append = call("edit_file", path="a.txt", old="", new="two")
    agent = Agent(ScriptedModel([append, answer()]), workspace=folder)
    waiting = agent.run("What is in a.txt?", job="look_up")
    run(folder, append)
    events = list(agent.stream_resumed(waiting.run_id, approve=True))
    [finished] = [event for event in events if event.type == "apply_finished"]
    assert (finished.error.error_code, events[-1].status) == ("conflict", "failed")
    assert undo(waiting.run_id).restored == () and contents(folder)["a.txt"] == b"one\ntwo\n"


def test_a_run_whose_file_was_moved_on_is_undone_after_the_later_one(folder):
    first = run(folder, call("write_file", path="a.txt", content="x"))
    second = run(folder, call("move_files", pattern="a.txt", to="b.txt"))
    with pytest.raises(UndoError):
        undo(first)
    undo(second)
    undo(first)
    assert contents(folder) == {}


@pytest.mark.parametrize(
    ("action", "place"),
    [
        (call("move_files", pattern="box", to="deep/new"), "deep/new"),
        (code("import os; os.mkdir('deep'); os.rename('box', 'deep/new')"), "deep/new"),
        (call("run_command", command="mv box new"), "new"),
        (call("run_command", command="cp -a box new"), "new"),
        (code("import shutil; shutil.copytree('box', 'new', symlinks=True)"), "new"),
        (call("delete_files", pattern="box"), None),
        (code("import shutil; shutil.rmtree('box')"), None),
    ],
)
def test_modes_attributes_and_links_outlast_a_change_and_its_undo(folder, action, place):
    fill(folder, {"box/run.sh": "true", "box/.DS_Store": "x", "box/__pycache__/a.pyc": "x"})
    (folder / "box/link").symlink_to("run.sh")
    (folder / "box/run.sh").chmod(0o750)
    (folder / "box").chmod(0o700)
    for name in ("box", "box/run.sh"):
        xattr.setxattr(folder / name, "user.tag", b"red")

    def check(box):
        assert (mode(box), mode(box / "run.sh")) == (0o700, 0o750)
        assert [xattr.getxattr(path, "user.tag") for path in (box, box / "run.sh")] == [b"red"] * 2
        assert os.readlink(box / "link") == "run.sh"  # noqa: PTH115

    before, done = contents(folder), run(folder, action)
    if place:
        check(folder / place)
    assert (folder / "box").exists() == ("cop" in str(action) or "cp " in str(action))
    undo(done)
    check(folder / "box")
    assert contents(folder) == before


@pytest.mark.parametrize(
    "action", [call("delete_files", pattern="latest"), call("move_files", pattern="latest", to="v")]
)
def test_a_link_to_a_folder_goes_without_the_files_behind_it(folder, action):
    fill(folder, {"2026/plan.txt": "Plant beans."})
    (folder / "latest").symlink_to("2026")
    assert play(folder, [action, answer()], approver=lambda _: True)[0].status == "done"
    assert (folder / "2026/plan.txt").read_text() == "Plant beans."
    assert not (folder / "latest").is_symlink()


def test_a_moved_link_leads_to_the_same_file(folder):
    fill(folder, {"a.txt": "x"})
    (folder / "link.txt").symlink_to("a.txt")
    moved = run(folder, call("move_files", pattern="link.txt", to="deep/"))
    assert (folder / "deep/link.txt").samefile(folder / "a.txt")
    undo(moved)
    assert str((folder / "link.txt").readlink()) == "a.txt"


def test_a_large_file_is_moved_without_being_read(folder, monkeypatch):
    with (folder / "film.mkv").open("wb") as file:
        file.truncate(5 * 10**9)
    monkeypatch.setattr(changes, "digest_of", None)
    monkeypatch.setattr(changes.Blobs, "keep_file", None)
    moved = run(folder, call("move_files", pattern="film.mkv", to="films/"))
    assert (folder / "films/film.mkv").stat().st_size == 5 * 10**9
    undo(moved)
    assert [path.name for path in folder.iterdir()] == ["film.mkv"]


def test_a_folder_with_litter_can_be_searched_by_a_command(folder):
    fill(folder, {"src/a.py": "needle", "src/.DS_Store": "x", "src/__pycache__/a.pyc": "x"})
    assert "src/a.py:needle" in use(folder, "run_command", command="grep -r needle src").content
