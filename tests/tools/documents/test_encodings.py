"""Headers of mail are decoded, and an encoding that had to be guessed is named."""

import base64

import pytest

from onbelay.tools.documents.reading import read_document
from tests.scripts import contents, fill, use
from tests.tools.documents.making import outlook

SIZE = "=?utf-8?Q?Gr=C3=B6=C3=9Fe?="
TOWN = "Čáslav".encode("cp1250")


@pytest.mark.parametrize(
    ("header", "wanted"),
    [
        (f"Subject: Re:{SIZE}!", "Subject: Re:Größe!"),
        (f'From: "{SIZE}" <a@b.org>', 'From: "Größe" <a@b.org>'),
        (f"Cc: a@b.org ({SIZE})", "Cc: a@b.org (Größe)"),
        ("To: =?iso-8859-1?Q?M=FCller,_Zo=EB?= <z@b.org>", "To: Müller, Zoë <z@b.org>"),
        ("Subject: =?utf-8?B?R3LD?=\r\n =?UTF-8?B?tsOfZQ?=", "Subject: Größe"),
        ("Subject: =?utf-8*de?q?a b?= =?koi8-r?B?xM/N?= c", "Subject: a bдом c"),
        ("Subject: =?iso-2022-jp?B?GyRCMkhEQhsoQg==?=", "Subject: 家賃"),
        ("Subject: =?unknown-8bit?Q?Gr=C3=B6=C3=9Fe?=", "Subject: Größe"),
        ("Subject: Größe", "Subject: Größe"),
        ("Subject: =?utf-8?B?x?=", "Subject: =?utf-8?B?x?="),
    ],
)
@pytest.mark.parametrize("suffix", ["eml", "mht", "mbox", "emlx"])
def test_encoded_words(suffix, header, wanted):
    message = f"{header}\r\n\r\nSee {SIZE}\r\n".encode()
    start = {"mbox": b"From a@b.org Mon Jan  5 10:00:00 2026\n", "emlx": b"%d\n" % len(message)}
    text = read_document(f"a.{suffix}", start.get(suffix, b"") + message).text
    assert text.removeprefix("[Message 1]\n") == f"{wanted}\nSee {SIZE}"


def test_a_mailbox_holds_several_messages():
    start = "From a@b.org Mon Jan  5 10:00:00 2026\n"
    box = f"{start}Subject: One\n\n>From here\nFrom there\n\n{start}Subject: {SIZE}\n\nBye\n"
    assert read_document("a.mbox", box.encode()).text.split("\n") == [
        *("[Message 1]", "Subject: One", "From here", "From there"),
        *("[Message 2]", "Subject: Größe", "Bye"),
    ]


def test_encoded_words_in_an_outlook_message():
    text = read_document("a.msg", outlook(SIZE, "Hi", f"{SIZE}.txt", b"No goats.")).text
    assert text == "Subject: Größe\nHi\n[Attachment: Größe.txt]\nNo goats."
    assert read_document("a.msg", f"Subject: {SIZE}\n\nHi".encode()).text == "Subject: Größe\nHi"


INNER = f"Subject: {SIZE} Zoë\n\nHi\n"


@pytest.mark.parametrize(
    ("part", "wanted"),
    [
        (f'Content-Type: text/plain; name="{SIZE}.txt"\n\nHi', "Größe.txt]\nHi"),
        (f"Content-Disposition: attachment; filename={SIZE}\n\nHi", "Größe]\nHi"),
        ("Content-Disposition: inline; filename*=utf-8''Zo%C3%AB.txt\n\nHi", "Zoë.txt]\nHi"),
        ('Content-Disposition: inline; filename="Zoë.txt"\n\nHi', "Zoë.txt]\nHi"),
        (f"Content-Type: message/rfc822\n\n{INNER}", "Subject: Größe Zoë\nHi"),
        (f"Content-Type: message/global\n\n{INNER}", "Subject: Größe Zoë\nHi"),
        (
            "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + base64.b64encode(INNER.encode()).decode(),
            "Subject: Größe Zoë\nHi",
        ),
    ],
)
def test_the_names_and_headers_of_attachments(part, wanted):
    message = f"Content-Type: multipart/mixed; boundary=b\n\n--b\n{part}\n--b--\n"
    assert read_document("a.eml", message.encode()).text.endswith(wanted)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.txt", TOWN),
        ("a.csv", b"town,n\n" + TOWN + b",3\nBrno,4\n"),
        ("a.html", b"<p>" + TOWN),
        ("a.eml", b"Subject: a\n\n" + TOWN),
        ("a.eml", b"Subject: " + TOWN + b"\n\na"),
    ],
)
def test_an_encoding_that_was_guessed_is_named(folder, name, data):
    fill(folder, {name: data})
    result = use(folder, "read_file", path=name).content
    assert f"read as Windows-{1250 if 'Čáslav' in result else 1252}" in result


def test_a_search_names_the_encoding_of_a_file_that_it_shows(folder):
    fill(folder, {"a.txt": TOWN + b" near Brno", "b.txt": TOWN})
    result = use(folder, "search_files", query="Brno").content
    assert "[a.txt: It fits several" in result and "b.txt" not in result and "Skip" not in result


def test_no_encoding_is_named_where_there_is_no_doubt():
    lease = "Договор аренды помещения. Арендатор обязан оплатить счёт. "
    for data in (b"Brno", "Čáslav".encode(), "Čáslav".encode("utf-16"), lease.encode("cp1251") * 3):
        assert read_document("a.txt", data).notes == []


def test_an_edit_in_a_guessed_encoding_keeps_it(folder):
    fill(folder, {"a.txt": TOWN})
    use(folder, "edit_file", path="a.txt", old="slav", new="slavé")
    assert contents(folder) == {"a.txt": TOWN + b"\xe9"}
