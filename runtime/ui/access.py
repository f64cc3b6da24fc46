"""Who may use the page.

The token travels in a header and never in a cookie, which every other port would be sent too.
"""

import secrets
from dataclasses import dataclass, field
from typing import Self

from starlette.requests import Request

from onbelay.runtime.server.access import AccessRules, bears
from onbelay.runtime.server.errors import ApiError

SIGN_IN, UPLOAD, STATIC = "/sign-in", "/files", "/page/"


@dataclass(frozen=True)
class PageRules(AccessRules):
    _tickets: list[str] = field(default_factory=list)

    @classmethod
    def new(cls) -> Self:
        """The token lasts only as long as the process, since another may get the port after it."""
        return cls(secrets.token_urlsafe(32), (), "127.0.0.1")

    def new_ticket(self) -> str:
        """It signs in once. Other users can read the address with which a browser was started."""
        self._tickets.append(ticket := secrets.token_urlsafe(32))
        return ticket

    def check(self, request: Request) -> None:
        headers, path = request.headers, request.scope["path"]
        if not self.is_local(headers):
            raise ApiError(403, "bad_host", "Open the address that `onbelay ui` printed.")
        if request.method == "GET" and (path == "/" or path.startswith(STATIC)):
            return  # the page's own files, which hold nothing of the user's
        own = f"http://{headers['host']}"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if is_foreign or headers.get("origin", own) != own:
            raise ApiError(403, "bad_origin", "Other web pages are refused.")
        for ticket in self._tickets if path == SIGN_IN else ():
            if bears(headers, ticket):
                self._tickets.remove(ticket)
                return
        if not (self.token and bears(headers, self.token)):
            raise ApiError(401, "bad_token", "Open the address that `onbelay ui` printed.")

    def takes_any_body(self, request: Request) -> bool:
        return (request.method, request.scope["path"]) == ("POST", UPLOAD)
