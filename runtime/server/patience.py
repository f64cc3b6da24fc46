"""uvicorn would wait for ever for the rest of a request's header."""

import asyncio
from typing import Any

from uvicorn.protocols.http.h11_impl import H11Protocol

HEADER_SECONDS = 10


class ImpatientProtocol(H11Protocol):
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._await_header()

    def on_response_complete(self) -> None:
        self._await_header()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def _await_header(self) -> None:
        def drop(earlier: object = self.cycle) -> None:
            if self.cycle is earlier:  # which a whole header replaces
                self.transport.close()

        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(HEADER_SECONDS, drop)
