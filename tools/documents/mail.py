"""Emails with their attachments: the standard form, saved web pages, and Outlook's."""

import email
import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any

import webencodings

from onbelay.tools.documents.conversion import Conversion
from onbelay.tools.documents.pages import page_text
from onbelay.tools.text import decode

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_ENCODED_WORD = re.compile(rb"=\?([\w-]{1,30})\?(?=[bBqQ]\?)")
_SIGNATURES = (
    "application/pkcs7-signature",
    "application/x-pkcs7-signature",
    "application/pgp-signature",
)


def read(data: bytes, conversion: Conversion) -> str:
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip()
    data = _ENCODED_WORD.sub(lambda found: b"=?%s?" % _codec(found[1].decode()).encode(), data)
    message = email.message_from_bytes(data, policy=email.policy.default)
    lines = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
    return "\n".join(filter(None, [*lines, *_parts(message, conversion)]))


def _codec(label: str) -> str:
    """As mail programs take it: by gb2312 they mean GBK, and by iso-8859-1 Windows-1252."""
    known = None if "ascii" in label.lower() else webencodings.lookup(label)
    return label if known is None or known.name == "replacement" else str(known.codec_info.name)


def _parts(part: Any, conversion: Conversion) -> Iterator[str]:
    kind, name = part.get_content_type(), part.get_filename()
    if kind == "message/rfc822":
        yield conversion.read_attachment("forwarded.eml", part.get_content().as_bytes(), conversion)
    elif kind in ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime"):
        conversion.gaps.append("its encrypted content")
    elif kind == "multipart/alternative":  # the last is the one that a reader is shown
        shown = [one for one in part.iter_parts() if one.get_content_type() != "text/calendar"]
        for one in shown[-1:]:
            yield from _parts(one, conversion)
    elif part.is_multipart():
        for inner in part.iter_parts():
            yield from _parts(inner, conversion)
    elif kind in ("text/plain", "text/html") and not name:
        yield page_text(_text(part), conversion) if kind == "text/html" else _text(part).strip()
    elif kind.startswith("image/") and not part.is_attachment():
        yield conversion.picture(part.get_payload(decode=True))
    elif kind not in _SIGNATURES and kind != "text/css":
        name = name or f"unnamed.{part.get_content_subtype()}"
        yield conversion.read_attachment(name, part.get_payload(decode=True), conversion)


def _text(part: EmailMessage) -> str:
    data = part.get_payload(decode=True)
    assert isinstance(data, bytes)
    try:
        text = data.decode(_codec(part.get_content_charset("ascii")))
    except (LookupError, UnicodeError):  # which is not what it says
        text = decode("The message", data)[0]
    return text.replace("\r\n", "\n")


def read_outlook(data: bytes, conversion: Conversion) -> str:
    from oxmsg import Message

    message = Message.load(data)
    recipients = ", ".join(f"{one.name} <{one.email_address}>" for one in message.recipients)
    headers = {"From": message.sender, "To": recipients, "Date": message.sent_date}
    lines = [f"{name}: {value}" for name, value in headers.items() if value]
    lines.append(f"Subject: {message.subject}")
    if message.html_body:
        lines.append(page_text(message.html_body, conversion))
    elif message.body:
        lines.append(message.body.replace("\r\n", "\n").strip())
    else:
        conversion.gaps.append("its body, which is empty or only in Outlook's rich text")
    for attachment in message.attachments:
        name = attachment.file_name or "unnamed"
        if content := attachment.file_bytes:
            lines.append(conversion.read_attachment(name, content, conversion))
        else:
            conversion.gaps.append(f"the attachment {name}")
    return "\n".join(filter(None, lines))
