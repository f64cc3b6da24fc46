"""Requests to the one server that the user named. No proxy is used, and no redirect followed."""

import json
import logging
import math
import os
import socket
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from queue import Empty, SimpleQueue
from typing import Any
from urllib.parse import urlsplit

from onbelay.models.errors import ModelError

KEY_VARIABLE, TIMEOUT_VARIABLE = "ONBELAY_API_KEY", "ONBELAY_TIMEOUT"
DEFAULT_TIMEOUT = 600.0
BUSY_WAITS = (1, 2, 4, 8)  # seconds
LARGEST_MESSAGE = 20_000_000
_CONNECT_SECONDS = 10
_TICK_SECONDS = 0.1
Tick = Callable[[], None]


class Refused(ModelError):
    """The server answered with an error."""

    def __init__(self, message: str, status: int, said: str) -> None:
        super().__init__(message)
        self.status, self.said = status, said


class Connection:
    """Each request has a socket of its own, so threads may share it."""

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            self._address = parts.hostname or "", parts.port
        except ValueError:
            parts = urlsplit("")
        if parts.username or parts.password or parts.query:
            raise ModelError(
                f"The server's URL may not hold a password or a query, as it is written into "
                f"traces. Put a key in {KEY_VARIABLE}."
            )
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ModelError("The server's URL must look like http://localhost:11434.")
        self._kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._root = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix("/v1")
        self.url = f"{parts.scheme}://{parts.netloc}{self._root}"
        self._key, self._timeout = os.environ.get(KEY_VARIABLE, "").strip(), _timeout()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"{KEY_VARIABLE} has a character that no key has. Set it anew.")

    def fetch(self, path: str, body: object = None) -> dict[str, Any]:
        with closing(self.stream(path, body, whole=True)) as replies:
            return next(replies, {})

    def probe(self, path: str, body: object = None) -> dict[str, Any]:
        """Empty if the server has no such route."""
        try:
            return self.fetch(path, body)
        except Refused as refusal:
            if refusal.status in (200, 400, 403, 404, 405, 500, 501):
                return {}
            raise

    def stream(
        self, path: str, body: object, tick: Tick = lambda: None, whole: bool = False
    ) -> Generator[dict[str, Any], None, None]:
        """The objects in server-sent events or JSON Lines. Whatever `tick` raises ends the request.

        A server that is busy has begun no work, so it is asked again.
        """
        for pause in (*BUSY_WAITS, 0):
            try:
                yield from self._request(path, body, tick, whole)
                return
            except Refused as refusal:
                if refusal.status not in (429, 503) or not pause:
                    raise
                if pause == BUSY_WAITS[0]:
                    logging.getLogger("onbelay").warning("%s is busy. Waiting.", self.url)
            for _ in range(round(pause / _TICK_SECONDS)):
                tick()
                time.sleep(_TICK_SECONDS)

    def _request(self, path: str, body: object, tick: Tick, whole: bool) -> Iterator[Any]:
        """A thread reads, so that this one stays free to be cancelled."""
        news: SimpleQueue[Any] = SimpleQueue()
        http = self._kind(*self._address, timeout=min(_CONNECT_SECONDS, self._timeout))

        def read() -> None:
            try:
                with closing(http), self._send(http, path, body) as response:
                    for message in self._messages(response, whole):
                        news.put(message)
                news.put(None)
            except Exception as error:
                news.put(error)

        try:
            http.connect()
        except (OSError, HTTPException, UnicodeError) as error:
            raise ModelError(
                f"No server answers at {self.url} ({error}). Start it, or check the URL."
            ) from None
        (link := http.sock).settimeout(self._timeout)
        threading.Thread(target=read, name="onbelay-server", daemon=True).start()
        try:
            while True:
                try:
                    item = news.get(timeout=_TICK_SECONDS)
                except Empty:
                    tick()
                    continue
                if item is None:
                    return
                if isinstance(item, Exception):
                    raise self._explained(item) from None
                yield item
        finally:
            with suppress(OSError):  # which tells the server to stop
                link.shutdown(socket.SHUT_RDWR)

    def _send(self, http: HTTPConnection, path: str, body: object) -> HTTPResponse:
        headers = {"Content-Type": "application/json", "User-Agent": "onbelay"}
        if self._key:
            headers["Authorization"] = f"Bearer {self._key}"
        data = json.dumps(body, ensure_ascii=False).encode(errors="replace") if body else None
        http.request("POST" if body else "GET", self._root + path, data, headers)
        return http.getresponse()

    def _messages(self, response: HTTPResponse, whole: bool) -> Iterator[dict[str, Any]]:
        if response.status != 200:
            raise self._refusal(response.status, response.read(2000).decode(errors="replace"))
        if whole or response.headers.get_content_type() == "application/json":
            yield self._parsed(response.read(LARGEST_MESSAGE))
            return
        while line := response.readline(LARGEST_MESSAGE):
            line = line.removeprefix(b"data:").strip()
            if line and not line.startswith((b":", b"event:", b"id:", b"retry:", b"[DONE]")):
                yield self._parsed(line)

    def _parsed(self, data: bytes) -> dict[str, Any]:
        try:
            message = {**json.loads(data.decode(errors="replace"))}
        except (ValueError, TypeError, RecursionError):
            raise self._refusal(200, "something that is not JSON") from None
        if message.get("error"):
            raise self._refusal(200, json.dumps(message))
        return message

    def _refusal(self, status: int, said: str) -> Refused:
        with suppress(ValueError, TypeError, KeyError, RecursionError):
            said = error = json.loads(said)["error"]
            said = error["message"]
        said = str(said).replace(self._key, "[KEY]") if self._key else str(said)
        said = " ".join(said.split())[:300].rstrip(".")
        if status in (401, 403):
            cause, cure = "refuses the key", f"Put the right one in {KEY_VARIABLE}."
        elif status in (429, 503):
            cause, cure = "is busy", "Try again later."
        elif 300 <= status < 400:
            cause, cure = "redirects to another address", "Give that one as the URL."
        else:
            cause, cure = "failed", "Check the URL and the model's name, and see the server's log."
        message = f"The server at {self.url} {cause} (HTTP {status}: {said}). {cure}"
        return Refused(message, status, said)

    def _explained(self, error: Exception) -> ModelError:
        if isinstance(error, ModelError):
            return error
        if isinstance(error, TimeoutError):
            return ModelError(
                f"The server at {self.url} sent nothing for {self._timeout:g} seconds. If it is "
                f"only slow, raise {TIMEOUT_VARIABLE}."
            )
        return self.broken(type(error).__name__)

    def broken(self, cause: str) -> ModelError:
        return ModelError(f"The server at {self.url} broke off ({cause}). See its log.")


def _timeout() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(TIMEOUT_VARIABLE) or DEFAULT_TIMEOUT)) < math.inf:
            return min(seconds, 1e6)
    raise ModelError(f"{TIMEOUT_VARIABLE} must be a number of seconds above 0.")
