"""What can go wrong with the record of a run."""


class JournalError(Exception):
    """The journal cannot be read or written, or lacks a run. The message names the cure."""


class UndoError(Exception):
    """A run cannot be undone, and nothing was changed."""


class Unreadable(JournalError):
    """An event is damaged, or of a later release."""


class RunTaken(JournalError):
    """Another process is advancing this run."""
