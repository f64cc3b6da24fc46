"""A server with OpenAI's routes that says what it is told to, and holds no constraint."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, BREAK = object(), object()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def start(self, status, kind="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Location", "/elsewhere")
        self.end_headers()

    def do_GET(self):
        self.start(200 if self.path == "/v1/models" else 404)
        self.wfile.write(b'{"data": [{"id": "tiny", "max_model_len": 4000}]}')

    def do_POST(self):
        key = self.headers.get("Authorization")
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if body["max_tokens"] == 1:  # how long is the prompt?
            self.start(200)
            tokens = self.server.start_tokens * len(body["messages"])
            reply = {"choices": [{"finish_reason": "length"}], "usage": {"prompt_tokens": tokens}}
            self.wfile.write(json.dumps(reply).encode())
            return
        self.server.requests.append(body | {"key": key})
        reply = self.server.replies.pop(0)
        if reply is HANG:
            self.rfile.read(1)
            self.server.was_left.set()
        elif isinstance(reply, int):
            self.start(reply)
            self.wfile.write(json.dumps({"error": {"message": f"No, {key}"}}).encode())
        else:
            self.start(200, "text/event-stream")
            with suppress(OSError):
                self.stream(reply)

    def stream(self, reply):
        if reply is BREAK:
            choices = [{"delta": {"content": "Half"}}]
        elif isinstance(reply, str):
            pieces = [reply[start : start + 3] for start in range(0, len(reply), 3)]
            choices = [*({"delta": {"content": p}} for p in pieces), {"finish_reason": "stop"}]
        else:
            choices = reply
        for choice in choices:
            self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())


@contextmanager
def replying(*replies, continues=True):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.requests, server.was_left = list(replies), [], threading.Event()
        server.start_tokens = 1 if continues else 5
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
