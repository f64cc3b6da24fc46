"""Emails with their attachments: the standard form, saved web pages, mailboxes and Outlook's."""

import binascii
import email
import re
from collections.abc import Iterator
from email.policy import Compat32
from itertools import groupby
from typing import Any

import webencodings

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.html import html_to_text

_HEADERS = ("From", "Reply-To", "To", "Cc", "Bcc", "Date", "Subject")
_WORD = re.compile(r"=\?([\w.:-]{1,40})(?:\*[\w-]+)?\?([bBqQ])\?([^?]*)\?=")
_ENVELOPE = re.compile(rb"(?m)^From \S* .{0,60}\d\d:\d\d.*\n")
_SIGNATURES = (
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
    "application/pgp-signature",
)


class _RawHeaderPolicy(Compat32):
    """Leaves headers to `_decode_header`. The library's own drops or spoils many real ones."""

    def header_fetch_parse(self, name: str, value: str) -> str:
        return value

    def fold_binary(self, name: str, value: str) -> bytes:
        return f"{name}: {value}\n".encode(errors="surrogateescape")


def read(data: bytes, conversion: Conversion) -> str:
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    return _read_message(email.message_from_bytes(data, policy=_RawHeaderPolicy()), conversion)


def read_mailbox(data: bytes, conversion: Conversion) -> str:
    """Messages one after another, each after a line that starts with From and has a time."""
    messages = [one for one in _ENVELOPE.split(data) if one.strip()]
    texts = []
    for number, message in enumerate(messages, 1):
        conversion.report(number, len(messages))
        texts += [
            f"[Message {number}]",
            read(re.sub(rb"(?m)^>(>*From )", rb"\1", message), conversion),
        ]
    return "\n".join(texts)


def read_apple(data: bytes, conversion: Conversion) -> str:
    """A line with the message's length comes first, and Mail's own settings last."""
    length, _, rest = data.partition(b"\n")
    return read(rest[: int(length)], conversion)


def _read_message(message: Any, conversion: Conversion) -> str:
    lines = [
        f"{name}: {_decode_header(value, conversion)}"
        for name in _HEADERS
        for value in filter(str.strip, message.get_all(name, ()))
    ]
    return "\n".join(filter(None, [*lines, *_read_parts(message, conversion)]))


def _decode_header(value: str, conversion: Conversion) -> str:
    """Mail programs put encoded words inside quotes and words, and cut a letter between two."""
    if re.search("[\udc80-\udcff]", value):  # bytes that no word encodes
        value = conversion.decode(value.encode(errors="surrogateescape"))

    def decode_words(found: re.Match[str]) -> str:
        texts = []
        for charset, words in groupby(_WORD.finditer(found[0]), lambda word: word[1].lower()):
            try:
                data = b"".join(_decode_word(word[2], word[3]) for word in words)
            except ValueError:
                return found[0]
            texts.append(_decode(data, charset, conversion))
        return "".join(texts)

    text = re.sub(rf"{_WORD.pattern}(?:\s*{_WORD.pattern})*", decode_words, value)
    return " ".join(text.split())


def _decode_word(kind: str, text: str) -> bytes:
    if kind in "bB":
        return binascii.a2b_base64(f"{text}==")
    return binascii.a2b_qp(re.sub(r"\r?\n", "", text), header=True)


def _decode(data: bytes, charset: str, conversion: Conversion) -> str:
    try:
        return data.decode(_find_codec(charset))
    except (LookupError, UnicodeError):  # which is not what it says
        return conversion.decode(data)


def _read_file_name(part: Any, conversion: Conversion) -> str:
    name = part.get_param("filename", "", "content-disposition") or part.get_param("name", "")
    if isinstance(name, tuple):  # with its encoding, as RFC 2231 has it
        name = _decode(name[2].encode("latin-1", "surrogateescape"), name[0] or "ascii", conversion)
    return _decode_header(name, conversion)


def _find_codec(label: str) -> str:
    """The codec that mail programs mean: GBK by gb2312, and Windows-1252 by iso-8859-1."""
    known = None if "ascii" in label.lower() else webencodings.lookup(label)
    return label if known is None or known.name == "replacement" else str(known.codec_info.name)


def _read_parts(part: Any, conversion: Conversion) -> Iterator[str]:
    kind, name = part.get_content_type(), _read_file_name(part, conversion)
    if kind in ("message/rfc822", "message/global"):
        yield conversion.read_attachment(_eml_name(name), _inner_message(part), conversion)
    elif kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        conversion.gaps.append("its encrypted content")
    elif kind == "multipart/alternative" and part.is_multipart():  # a reader is shown the last
        shown = [one for one in part.get_payload() if one.get_content_type() != "text/calendar"]
        for one in shown[-1:]:
            yield from _read_parts(one, conversion)
    elif part.is_multipart():
        for inner in part.get_payload():
            yield from _read_parts(inner, conversion)
    elif kind in ("text/plain", "text/html") and not name:
        data, charset = part.get_payload(decode=True), part.get_content_charset("ascii")
        text = _decode(data, charset, conversion).replace("\r\n", "\n")
        yield html_to_text(text, conversion) if kind == "text/html" else text.strip()
    elif kind.startswith("image/") and part.get_content_disposition() != "attachment":
        yield conversion.read_picture(part.get_payload(decode=True))
    elif kind not in _SIGNATURES and kind != "text/css":
        name = name or f"unnamed.{part.get_content_subtype()}"
        yield conversion.read_attachment(name, part.get_payload(decode=True), conversion)


def _eml_name(name: str) -> str:
    return f"{name.removesuffix('.eml') or 'forwarded'}.eml"


def _inner_message(part: Any) -> bytes:
    """Some programs encode it, though they must not."""
    data: bytes = part.get_payload(0).as_bytes()
    is_encoded = part.get("Content-Transfer-Encoding", "").strip().lower() == "base64"
    return binascii.a2b_base64(data + b"==") if is_encoded else data


def read_outlook(data: bytes, conversion: Conversion) -> str:
    from oxmsg import Message

    message = Message.load(data)
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in message.recipients)
    headers = {"From": message.sender, "To": recipients, "Date": message.sent_date}
    lines = [
        f"{name}: {_decode_header(str(value), conversion)}"
        for name, value in (headers | {"Subject": message.subject}).items()
        if value
    ]
    if message.html_body:
        lines.append(html_to_text(message.html_body, conversion))
    elif message.body:
        lines.append(message.body.replace("\r\n", "\n").strip())
    else:
        conversion.gaps.append("its body, which is empty or only in Outlook's rich text")
    for attachment in message.attachments:
        name = _decode_header(attachment.file_name or "unnamed", conversion)
        if content := attachment.file_bytes:
            lines.append(conversion.read_attachment(name, content, conversion))
        else:
            conversion.gaps.append(f"the attachment {name}")
    return "\n".join(filter(None, lines))
