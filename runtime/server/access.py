"""Who may send a request, and how large it may be. It is settled before any route sees it."""

import asyncio
import os
import re
import secrets
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from onbelay.runtime.journal.storage.place import Place
from onbelay.runtime.server.errors import ApiError
from onbelay.tools.disk.private_file import write_private

LARGEST_REQUEST = 1_000_000
_UPLOAD_SECONDS = 30


@dataclass(frozen=True)
class AccessRules:
    token: str | None
    origins: Sequence[str]
    address: str

    def check(self, request: Request) -> None:
        headers = request.headers
        if not (self.token or self.is_local(headers)):
            raise ApiError(403, "bad_host", "Use localhost, or start the server with a token.")
        from_a_page = "origin" in headers or headers.get("sec-fetch-site", "none") != "none"
        if from_a_page and headers.get("origin") not in self.origins:
            raise ApiError(
                403, "bad_origin", "Web pages are refused, unless --allow-origin names one."
            )
        if self.token and not bears(headers, self.token):
            raise ApiError(
                401,
                "bad_token",
                "Send the server's token as Authorization: Bearer TOKEN. "
                "The server said at its start where the token is.",
            )

    def is_local(self, headers: Headers) -> bool:
        """A page can point its own name at loopback. It cannot change Host, or know the token."""
        host = re.sub(r":\d+$", "", headers.get("host", "")).lower()
        return host in ("localhost", "127.0.0.1", "[::1]", self.address)

    def takes_any_body(self, request: Request) -> bool:
        """Whether its route reads the body itself, within a limit of its own."""
        return False


def bears(headers: Headers, token: str) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    is_right = secrets.compare_digest(given.encode("latin-1"), token.encode(errors="replace"))
    return is_right and scheme.lower() == "bearer"


class AccessMiddleware:
    def __init__(self, app: ASGIApp, rules: AccessRules) -> None:
        self._app, self._rules = app, rules

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        unread: list[Message] = []
        try:
            self._rules.check(request)
            if not self._rules.takes_any_body(request):
                unread.append({"type": "http.request", "body": await _read_body(request)})
        except ApiError as refusal:
            return await refusal.response()(scope, receive, send)
        except ClientDisconnect:
            return None

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, again, send)


async def _read_body(request: Request) -> bytes:
    too_large = ApiError(413, "too_large", "The request is over 1 MB. Put long text in a file.")
    if int(request.headers.get("content-length", 0)) > LARGEST_REQUEST:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(_UPLOAD_SECONDS):
            async for chunk in request.stream():
                body += chunk
                if len(body) > LARGEST_REQUEST:
                    raise too_large
    except TimeoutError:
        raise ApiError(
            408, "too_slow", f"Send a request within {_UPLOAD_SECONDS} seconds."
        ) from None
    if body and "json" not in request.headers.get("content-type", "").partition(";")[0].lower():
        raise ApiError(415, "not_json", "Send JSON, with Content-Type: application/json.")
    return bytes(body)


def load_token() -> tuple[str, Path]:
    """The server's own token and its file. It is kept, unless another user could have read it."""
    place = Place.of()
    place.seal()
    file = place.home / "server-token"
    with FileLock(f"{file}.lock"):
        with suppress(FileNotFoundError, UnicodeError):
            is_private = os.name == "nt" or not file.stat().st_mode & 0o077
            if is_private and (token := file.read_text("ascii").strip()):
                return token, file
        write_private(file, token := secrets.token_urlsafe(32))
    return token, file
