"""What a goal asks for, and which changes that lets apply without asking."""

from typing import Literal, get_args

from onbelay.tools.calling.calls import Record
from onbelay.tools.changes.grant import Grant
from onbelay.tools.errors import SetupError
from onbelay.tools.text.display import some

Job = Literal["reply", "look_up", "edit", "create", "organise", "remember", "use_tools"]
JOBS: tuple[Job, ...] = get_args(Job)
CHANGING_JOBS: frozenset[Job] = frozenset({"edit", "create", "organise"})


class Intent(Record):
    """It is made from the user's own words, and from no answer, note, file or piped text."""

    jobs: tuple[Job, ...] = ()
    """In order. With none, the goal could not be read."""
    several_steps: bool = False
    """Whether no short cut can do it. This chooses the way, and grants nothing."""
    to_read: tuple[str, ...] = ()
    to_change: tuple[str, ...] = ()
    """The paths that the user named. One that is named for both is one to change."""
    barred: tuple[str, ...] = ()
    """Those that the user named for changing, and that are protected."""
    keeps_files: bool = False
    """Whether it is to move, rename or copy files, and to delete none."""
    by_a_program: bool = False
    """Whether a front end wrote it, to get a title or the like for a chat that it quotes."""

    @property
    def named(self) -> tuple[str, ...]:
        return (*self.to_change, *self.to_read)

    @property
    def is_open(self) -> bool:
        """Whether it says nothing of what is to be done."""
        return not self.jobs or self.jobs == JOBS

    @property
    def changing_jobs(self) -> list[Job]:
        return [job for job in dict.fromkeys(self.jobs) if job in CHANGING_JOBS]

    @property
    def has_separate_jobs(self) -> bool:
        """A look-up before a single change is part of that change."""
        jobs = [job for job in dict.fromkeys(self.jobs) if job not in ("remember", "reply")]
        return len(jobs[1:] if jobs[:1] == ["look_up"] else jobs) > 1


FUNCTIONS: dict[str, Job] = {
    "answer": "look_up",
    **dict.fromkeys(("edit_file", "add_row", "calculate_column"), "edit"),
    **dict.fromkeys(("classify_rows", "copy_passage", "move_passage"), "edit"),
    **dict.fromkeys(("create_table", "convert_table", "merge_table", "split_table"), "create"),
    **dict.fromkeys(("extract_lines", "create_file"), "create"),
    **dict.fromkeys(("move_files", "rename_files", "copy_files", "delete_files"), "organise"),
}
_IN_WORDS: dict[Job, str] = {
    "look_up": "answer from {files}",
    "edit": "change what is in {files}",
    "create": "make a new file from {files}",
    "organise": "move, rename, copy or delete {files}",
}


class Interpretation(Record):
    """The goal as the model read it with the folder in view. It picks a way, and grants nothing."""

    jobs: tuple[Job, ...] = ()
    """To be tried in this order. There are two if the Intent has another."""
    function: str = ""
    """One of `FUNCTIONS`, for the first job."""
    meaning: str = ""
    """In one sentence, with the real names of files and columns."""
    files: tuple[str, ...] = ()
    """Those that it works on, or from."""
    using: str = ""
    """A further file that an edit reads."""
    to: str = ""
    """Where the result goes."""

    def describe(self, job: Job) -> str:
        return _IN_WORDS[job].format(files=some([*self.files]) or "some files")


def grant_of(intent: Intent) -> Grant:
    jobs = set(intent.jobs)
    return Grant(
        edits=bool(jobs & {"edit", "use_tools"}),
        creates=bool(jobs & {"create", "use_tools"}),
        organises="organise" in jobs,
        only=frozenset(path.casefold() for path in (*intent.to_change, *intent.barred)),
        spared=frozenset(path.casefold() for path in intent.to_read),
    )


def checked_job(job: str | None) -> Job | None:
    if job is not None and job not in JOBS:
        raise SetupError(f"There is no job {job!r}. There are: {', '.join(JOBS)}.")
    return next((known for known in JOBS if known == job), None)
