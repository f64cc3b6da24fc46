"""Thirty steps, each of which needs the result before it, and each result bulky."""

from collections.abc import Iterator
from itertools import pairwise
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, TOWNS, day, task
from onbelay.runtime.evals.tasks import Task
from onbelay.tools.errors import ToolError
from onbelay.tools.tool import tool

LENGTH = 30
_REMARKS = (
    "The loading bay was swept and the shutters were checked.",
    "Nothing unusual was reported by the night shift.",
    "A delivery of packing tape is still awaited.",
    "The forklift was charged and returned to its place.",
    "Visitors signed in at the side entrance as usual.",
    "Heating in the office was turned down for the weekend.",
)


def _keys(chance: Random, prefix: str) -> list[str]:
    return [f"{prefix}{number}" for number in chance.sample(range(1000, 9999), LENGTH)]


def _parcel(chance: Random) -> Task:
    scans, signer = _keys(chance, "SC"), chance.choice(PEOPLE)
    following = dict(pairwise(scans))
    logs = {
        scan: [
            f"{day(chance)} belt {chance.randint(1, 9)} weighed {chance.randint(200, 900)} g"
            for _ in range(60)
        ]
        for scan in scans
    }

    def get_scan(scan_id: str) -> dict[str, object]:
        """Get one scan of a parcel, and the id of the scan after it."""
        if scan_id not in logs:
            raise ToolError("not_found", f"There is no scan {scan_id}.", "Ids look like SC1234.")
        end = {"next_scan": following[scan_id]} if scan_id in following else {"signed_by": signer}
        return {"sensor_log": logs[scan_id], **end}

    goal = f"Follow the parcel's scans from {scans[0]} to the last one. Who signed for it?"
    return task("parcel-scans", "chain", goal, {}, signer, tools=[tool(get_scan)])


def _handovers(chance: Random) -> Task:
    names, code = [f"{key}.txt" for key in _keys(chance, "note")], chance.randint(100_000, 999_999)
    ends = [*(f"Continued in {name}." for name in names[1:]), f"The safe's code is {code}."]
    files = {}
    for name, end in zip(names, ends, strict=True):
        lines = [f"{chance.choice(PEOPLE)}: {chance.choice(_REMARKS)}" for _ in range(40)]
        lines.insert(chance.randrange(40), end)
        files[name] = "\n".join(lines)
    for key in _keys(chance, "note"):  # so that a search for the code is no short cut
        files.setdefault(f"{key}.txt", f"The safe's code is {chance.randint(100_000, 999_999)}.")
    goal = f"Start at {names[0]} and follow the notes to the last one. What code does it give?"
    return task("handover-notes", "chain", goal, files, code)


def _referrals(chance: Random) -> Task:
    tickets, refund = _keys(chance, "T-"), chance.randint(1100, 9900) / 100
    town, following = chance.choice(TOWNS), dict(pairwise(tickets))
    bodies = {t: " ".join(chance.choice(_REMARKS) for _ in range(12)) for t in tickets}
    bodies[tickets[2]] += f" A refund of {refund} was promised to {chance.choice(FIRMS)}."

    def read_ticket(ticket_id: str) -> str:
        """Read a support ticket."""
        if ticket_id not in bodies:
            raise ToolError("not_found", f"No ticket {ticket_id}.", "Ids look like T-1234.")
        if ticket_id in following:
            return f"{bodies[ticket_id]} Merged into {following[ticket_id]}."
        return f"{bodies[ticket_id]} Closed by the {town} office."

    goal = (
        f"Ticket {tickets[0]} was merged into another, and so on. Follow them to the end, then "
        "tell me which office closed it and what refund was promised along the way."
    )
    return task("merged-tickets", "chain", goal, {}, town, refund, tools=[tool(read_ticket)])


def tasks(chance: Random) -> Iterator[Task]:
    for make in (_parcel, _handovers, _referrals):
        yield make(chance).model_copy(update={"max_steps": 2 * LENGTH})
