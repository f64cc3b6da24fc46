"""Real embedders, and real Chroma: embedded, and as a server on loopback."""

import os
import random
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path
from urllib.request import urlopen

import pytest

from onbelay import Memory, Note, RecallError
from onbelay.memory.passages import SIZE, passages
from onbelay.models.catalogue.store import Reporter, pull
from tests.scripts import contents


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("server")
    command = [Path(sys.executable).with_name("chroma"), "run", "--path", folder]
    command += ["--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder) as process:
        for _ in range(600):
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/api/v2/heartbeat"):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
        process.kill()


@pytest.fixture(params=["embedded", "server"])
def either(request, memory):
    if request.param == "embedded":
        yield memory
        return
    with Memory(request.getfixturevalue("server")) as remote:
        remote.erase(remote.notes())
        yield remote


@pytest.fixture(autouse=True)
def few_are_compared_exactly(monkeypatch):
    monkeypatch.setattr("onbelay.memory.embedded.NEWEST", 10)


def crowd(memory):
    """Notes from before these can be found by meaning only through Chroma."""
    memory.put(Note(text=f"Pallet PL-{1000 + n} went to bay {n % 9}.") for n in range(30))


def best(memory, query, **options):
    return memory.search(query, **options)[0].text


def test_notes_are_found_by_meaning_by_id_and_within_their_scope(either, tmp_path):
    either.add("The dog's vet is in Leeds.")
    either.add("Our cat sees a doctor in Ghent.", workspace=tmp_path / "a")
    crowd(either)
    assert best(either, "animal clinic for my puppy") == "The dog's vet is in Leeds."
    for spelling in ("PL-1027", "where is pl1027?"):
        assert "PL-1027" in best(either, spelling)
    assert "Ghent" in best(either, "kitten physician", workspace=tmp_path / "a")
    assert all("Ghent" not in hit.text for hit in either.search("cat", workspace=tmp_path / "b"))


JOINED = {
    "ボイラー": "来週の火曜日にボイラーの点検があります",
    "うどん": "ひるごはんはうどんにします",
    "ค่าเช่า": "ต้องจ่ายค่าเช่าทุกวันจันทร์",
    "보일러": "보일러는 다음 주에 점검합니다",
    "锅炉": "下周二检查锅炉房",
    "Versicherung": "Die Haftpflichtversicherung endet im Mai",
}


def test_a_word_is_found_in_a_script_that_joins_its_words(either):
    for text in JOINED.values():
        either.add(text)
    for word, text in JOINED.items():
        best = either.search(word)[0]
        assert (best.note.text, best.coverage) == (text, 1)


def test_notes_that_were_stored_with_older_terms_get_new_ones(either, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("onbelay.memory.terms.VERSION", 1)
        patch.setattr("onbelay.memory.search.pairs", lambda text: ())
        with Memory(either.location) as older:
            older.add(JOINED["うどん"])
    with Memory(either.location) as newer:
        assert [hit.coverage for hit in newer.search("うどん")] == [1]


def test_an_exact_word_finds_an_old_note_among_many_that_are_closer_in_meaning(memory):
    old = memory.add("Invoices go to the accountant, whose cat is called Marmalade, by Friday.")
    memory.put(Note(text=f"Orange jam, jar {n}.", at=time.time()) for n in range(400))
    assert memory.search("marmalade")[0].note == old


def test_a_newer_fact_supersedes_until_it_is_forgotten(either):
    old, new = either.add("The door code is 1234."), either.add("The door code is now 9876.")
    assert [hit.note for hit in either.search("door code 1234")] == [new]
    assert (either.superseded(old), either.superseded(new)) == (new, None)
    either.forget(new.id[:6])
    assert best(either, "door code") == old.text
    with pytest.raises(RecallError, match="There is no note"):
        either.forget(new.id)


def test_a_long_note_is_kept_whole_and_its_last_sentence_is_found(either):
    words = 50_000 if either.folder else 2000
    text = "The meeting went on and on about nothing much new. " * (words // 10)
    note = either.add(text + "The treasure lies under the oak.")
    assert either.notes() == [note]
    assert best(either, "where is the gold buried").endswith("under the oak.")


@pytest.mark.parametrize(
    ("old", "new", "supersedes"),
    [
        ("My favourite colour is blue.", "My favourite colour is green now", True),
        ("The wifi password is sunflower.", "The new wifi password is x9-Kq.", True),
        ("Amara lives in Leeds.", "Amara now lives in Porto.", True),
        ("The review is on Monday.", "The review has been moved to Friday.", True),
        ("We deploy on Tuesdays.", "We now deploy on Thursdays.", True),
        ("Amara lives in Leeds.", "Amara lives in Porto.", True),
        ("The rent is 950.", "The rent is 990.", True),
        ("办公室的电话是5550100。", "办公室的电话现在是5550199。", True),
        ("I prefer tabs.", "I now prefer spaces.", True),
        ("From now on answer in French.", "Always reply in English.", True),
        ("The launch is on 3 March.", "The launch is on 14 April.", True),
        ("Anna works on Monday", "Anna works on Friday", False),
        ("Anna works in Leeds", "Anna works in York", False),
        ("Yoga is on Monday", "Yoga is on Friday", False),
        ("The bus is at 9:15", "The bus is at 10:15", False),
        ("We meet at 9am", "We meet at 4pm", False),
        ("The server listens on port 80", "The server listens on port 443", False),
        ("My flight is on 3 March", "My flight is on 10 March", False),
        ("Anna is 34", "Anna is 170cm", False),
        ("Paid: 20", "Paid: 30", False),
        ("My allergy: peanuts", "My allergy: latex", False),
        ("My son is 7", "My son is diabetic", False),
        ("My wife is vegetarian", "My wife is Anna", False),
        ("The rent is 900 in 2024", "The rent is 950 in 2025", False),
        ("I prefer Python", "I prefer Firefox", False),
        ("The server runs Postgres", "The server runs Redis", False),
        ("The IT budget is 5", "The US budget is 6", False),
        ("The meeting is on Monday", "The meeting is not on Friday", False),
        ("The office is in Leeds.", "The office is now closed on Fridays.", False),
        ("Amara's phone is 555 0100.", "Bruno's phone is 555 0199.", False),
        ("Order ORD1 is late.", "Order ORD2 is late.", False),
        ("Room A is on floor 2.", "Room B is on floor 3.", False),
        ("Amara is a vegetarian.", "Amara is the CFO.", False),
        ("Amara speaks French.", "Amara speaks German.", False),
        ("The office is in Leeds.", "The office is closed on Fridays.", False),
        ("The shop opens at 9am.", "The shop closes at 5pm.", False),
        ("I am allergic to Penicillin.", "I am allergic to Aspirin.", False),
        ("Note: buy milk", "Note: 3 chairs are broken", False),
    ],
)
def test_what_counts_as_the_same_fact(old, new, supersedes):
    first, second = (Note(text=text, at=at).named() for at, text in enumerate([old, new]))
    with Memory() as memory:
        memory.jot(first)
        memory.jot(second)
        assert memory.superseded(first) == (second if supersedes else None)


def test_with_no_embedder_notes_are_found_by_their_words_and_forgotten(tmp_path, monkeypatch):
    monkeypatch.setenv("ONBELAY_MODELS", str(tmp_path))
    texts = ["Invoice INV-204 is unpaid.", "会議は金曜日です。", "The boiler is old."]
    notes = [Note(text=text).named() for text in texts]
    with Memory() as memory:
        for note in notes:
            memory.jot(note)
        for query, note in zip(["inv204", "金曜日", "boilers"], notes, strict=True):
            hits, gap = memory.find(query, None, 5)
            assert [hit.note for hit in hits] == [note] and "Only words" in gap
        assert memory.forget(notes[2].id) == [notes[2]]
        assert all(b"boiler" not in data for data in contents(memory.folder).values())


def test_neither_a_global_note_nor_the_agents_hides_the_users_own(memory, folder):
    own = memory.add("The database port is 5433.", workspace=folder)
    memory.add("The database port is 5432.")
    memory.put(
        [
            own.model_copy(
                update={
                    "id": "",
                    "text": "The database port is 1.",
                    "at": time.time(),
                    "source": "agent in run 1",
                }
            )
        ]
    )
    assert own in [hit.note for hit in memory.search("database port", workspace=folder)]
    newer = memory.add("The database port is now 6000.")
    assert memory.superseded(own) == newer


def test_a_forgotten_note_is_in_no_file(memory):
    crowd(memory)
    note = memory.add("The safe opens with xylophone quokka.")
    memory.search("safe")
    memory.forget(note.id)
    assert all(b"quokka" not in data for data in contents(memory.folder).values())
    assert "PL-1010" in best(memory, "PL-1010")


@pytest.mark.parametrize("damage", [b"", b"garbage" * 999, None])
def test_a_damaged_index_is_rebuilt_and_says_so(memory, damage):
    memory.add("The dog's vet is in Leeds.")
    crowd(memory)
    memory.close()
    for path in filter(Path.is_file, list((memory.folder / "chroma").rglob("*"))):
        path.unlink() if damage is None else path.write_bytes(damage)
    said = []
    with Memory(reporter=Reporter(said.append)) as again:
        assert "Leeds" in best(again, "animal clinic")
    with Memory(reporter=Reporter(said.append)) as again:
        assert "Leeds" in best(again, "animal clinic")
    assert said == ["The memory's index is not as it was left, so it is rebuilt."]


WRITER = """
import itertools, sys
from onbelay import Memory
memory = Memory()
for n in itertools.count():
    print(memory.add(f"Writer {sys.argv[1]} kept token TK{sys.argv[1]}0{n}x.").text, flush=True)
"""


def test_processes_share_it_and_a_kill_loses_no_acknowledged_note(memory):
    crowd(memory)
    command = [sys.executable, "-c", WRITER]
    writers = [subprocess.Popen([*command, n], stdout=subprocess.PIPE, text=True) for n in "123"]
    kept = [writer.stdout.readline().strip() for writer in writers for _ in range(2)]
    assert best(memory, kept[0]) == kept[0]
    for writer in writers:
        writer.kill()
        kept += writer.communicate()[0].splitlines()
    assert set(kept) <= {note.text for note in memory.notes()}
    assert all(best(memory, text) == text for text in kept[:6] + kept[-6:])


def test_another_embedder_indexes_everything_again(memory):
    memory.add("The dog's vet is in Leeds.")
    memory.add("The rent is due on the first of the month.")
    crowd(memory)
    said = []
    with Memory(embedder="minilm-multilingual", reporter=Reporter(said.append)) as other:
        assert "Leeds" in best(other, "狗生病了去哪里看医生")
    assert "indexed again" in said[-1]
    assert "rent" in best(memory, "Wann muss die Miete bezahlt werden?")


def test_a_server_refuses_another_embedder_and_a_dead_one_is_named(server, memory):
    with Memory(server) as remote:
        remote.add("One note.")
    with pytest.raises(RecallError, match="made with minilm, not"):
        Memory(server, embedder="minilm-multilingual").notes()
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        with pytest.raises(RecallError, match="chroma run"):
            Memory(f"http://127.0.0.1:{ours.getsockname()[1]}").notes()


def test_a_server_is_reached_with_no_proxy(server, memory, proxy):
    with Memory(server) as remote:
        note = remote.add("The ferry leaves at noon.")
        assert note.id in [one.id for one in remote.notes()]
        remote.forget(note.id)


def test_a_newer_or_damaged_database_is_refused_and_left_alone():
    with Memory() as memory:
        memory.jot(Note(text="One note.").named())
    file = memory.folder / "notes.sqlite"
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(RecallError, match="format 99"):
        Memory().notes()
    file.write_bytes(b"no database" * 99)
    with pytest.raises(RecallError, match="damaged"):
        Memory().notes()
    assert file.read_bytes() == b"no database" * 99


QUIET = """
import os, sys
def watch(event, details):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os._exit(9)
sys.addaudithook(watch)
from onbelay import Memory
with Memory() as memory:
    memory.add("The dog's vet is in Leeds.")
    print(memory.search("animal clinic")[0].text)
"""


def test_it_ignores_chromas_settings_and_leaves_no_trace_of_telemetry(folder, tmp_path):
    models = pull("minilm").parent
    (folder / ".env").write_bytes(b"CHROMA_SERVER_HTTP_PORT=none\nNAME=caf\xe9\n")
    (user := tmp_path / "user").mkdir()
    env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "ORT_"))}
    env |= {"HOME": str(user), "ONBELAY_MODELS": str(models), "IS_PERSISTENT": "false"}
    done = subprocess.run(
        [sys.executable, "-c", QUIET], cwd=folder, env=env, capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "The dog's vet is in Leeds.\n"), done.stderr
    assert contents(user) == {}  # telemetry would keep a device's id there


@pytest.mark.parametrize("seed", range(20))
def test_passages_lose_nothing_and_know_their_lines(seed):
    chance = random.Random(seed)
    bits = [
        "word ",
        "End. ",
        "\n",
        "\n\n",
        "# Title\n",
        "x" * 700,
        "句子。",
        "3.14",
        "😀" * 200,
        "? ",
    ]
    text = "".join(chance.choices(bits, k=chance.randint(1, 200)))
    found = list(passages(text))
    assert "".join("".join(part for _, part in found).split()) == "".join(text.split())
    for line, part in found:
        assert len(part.encode()) <= SIZE * 1.3
        assert part.split("\n")[0] in text.split("\n")[line - 1]
