"""The one form of the server's errors, which is OpenAI's."""

import json

from pydantic import BaseModel
from starlette.responses import Response


class Cause(BaseModel):
    message: str
    type: str
    code: str


class Problem(BaseModel):
    error: Cause


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.status = status
        self.problem = Problem(error=Cause(message=message, type=kind, code=code))

    def response(self) -> Response:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}}
        body = json.dumps(self.problem.model_dump())
        return Response(body, self.status, headers.get(self.status), "application/json")
