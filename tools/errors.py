"""Errors for the model to read, and errors for the programmer."""


class ToolError(Exception):
    """Raised by a tool to tell the model what went wrong.

    Args:
        code: A short name for the kind of fault, such as `not_found`.
        message: What happened. If it is left out, `code` is taken as the message.
        hint: What to try next.
        mendable: Whether another call could succeed, which earns the model two repairs. By
            default, an error is mendable if it has a hint.
    """

    def __init__(
        self, code: str, message: str = "", hint: str | None = None, *, mendable: bool | None = None
    ) -> None:
        self.code, self.hint = code if message else "tool_error", hint
        self.message = " ".join(filter(None, [message or code, hint]))
        self.mendable = hint is not None if mendable is None else mendable
        super().__init__(self.message)


class SetupError(ValueError):
    """A tool, workspace or setting cannot be used. The message names the cause and the cure."""


class Interrupt(BaseException):
    """Passes through a tool to stop the run. It is no Exception, so that tools do not catch it."""
