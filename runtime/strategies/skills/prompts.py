"""What the model is asked about skills."""

from datetime import date

from onbelay.runtime.prompt.examples import FewShot

_DAY = date(2024, 10, 9)
NONE = "none"
LINE = "- {name}: {description}"
TO_CHOOSE = "Skills:\n{skills}\nRequest: {goal}"
_GARDEN = (
    "- water-rota: Make the watering rota for March\n"
    "- seed-order: Order seeds for the beds that are empty\n"
    "- harvest-weights: Total the harvest of July for each crop"
)
CHOOSE = FewShot(
    "Name the skill that is nearest to the request. Its words, names, numbers and months may "
    f"differ. Say {NONE} only if no skill is on that subject.",
    tuple(
        (TO_CHOOSE.format(skills=_GARDEN, goal=goal), name)
        for goal, name in (
            ("how much of each veg did we pick in sept", "harvest-weights"),
            ("Write to the council about the broken gate", NONE),
            ("Two beds stand bare, could you get us something to sow?", "seed-order"),
            ("need junes list of who waters when", "water-rota"),
        )
    ),
)

TO_FILL = "Today: {today}\nPattern: {pattern}\nRequest: {goal}"
MISSING = "not given"
FILL = FewShot(
    f"Copy from the request what goes in each gap of the pattern, or say {MISSING}.",
    tuple(
        (TO_FILL.format(today=_DAY, pattern=pattern, goal=goal), reply)
        for pattern, goal, reply in (
            (
                "Total the harvest of <month> on <plot>",
                "whats Long Acre's harvest for sept",
                "month: 2024-09\nplot: Long Acre",
            ),
            (
                "Order <count> packets of <crop>",
                "get more kale seed",
                f"count: {MISSING}\ncrop: kale",
            ),
            (
                "Make the watering rota for <month>",
                "rota for last month again pls",
                "month: 2024-09",
            ),
        )
    ),
)

TO_CONFIRM = "This month: {today:%B %Y}\nJob: {job}\nRequest: {goal}"
CONFIRM = FewShot(
    "Does the job do what the request asks? Other words for the same thing are fine, and so is a "
    "request that leaves out where the result goes. Say what each wants, then yes or no.",
    tuple(
        (TO_CONFIRM.format(today=_DAY, job=job, goal=goal), reply)
        for job, goal, reply in (
            (
                "Total the harvest of September 2024 for each crop, and save it as crops.csv",
                "how much of each veg did we pick in sept",
                "Job: harvest by crop. Request: harvest by crop. yes",
            ),
            (
                "Total the harvest of September 2024 for each crop, and save it as crops.csv",
                "Total the harvest of September for each bed",
                "Job: harvest by crop. Request: harvest by bed. no",
            ),
            (
                "Mark bed 12 as sown",
                "bed 12 wasnt sown after all, unmark it",
                "Job: mark as sown. Request: take the mark away. no",
            ),
            (
                "Make the watering rota for September 2024",
                "need last months list of who waters when",
                "Job: watering rota. Request: watering rota. yes",
            ),
            (
                "Which seed packets expire in October 2024?",
                "seeds going off this month?",
                "Job: seeds that expire. Request: seeds that expire. yes",
            ),
            (
                "List the beds that are empty",
                "List the empty beds, but only the ones in full sun",
                "Job: all empty beds. Request: only sunny empty beds. no",
            ),
            (
                "Order seeds for the beds that are empty",
                "Who ordered the seeds last time?",
                "Job: order seeds. Request: who ordered. no",
            ),
        )
    ),
)
CONFIRM_GRAMMAR = 'start: "Job: " WORDS ". Request: " WORDS ". " ("yes" | "no")\n'
CONFIRM_GRAMMAR += r"WORDS: /[^.\n]{1,60}/"

LISTED = "\nSkills, whose instructions read_skill gives:\n{skills}\n"

WRITE = FewShot("Write what is asked. Take every name and figure from the sources.")
TO_WRITE = "{sources}\n\n{pattern}Request: {goal}"
PATTERN = "The last one, whose form to keep. Its names and figures are out of date:\n{text}\n\n"

TO_PROPOSE = "Request: {goal}\nDated files: {files}"
PROPOSE = FewShot(
    "A job is to be done again and again. List what may be different next time: its months, names, "
    "numbers and dated files. Give each one's exact words, its kind and a label.",
    tuple(
        (TO_PROPOSE.format(goal=goal, files=files), reply)
        for goal, files, reply in (
            (
                "Total the harvest of July 2024 on Long Acre, by crop",
                NONE,
                "July 2024 = month month\nLong Acre = text plot",
            ),
            ("Which beds are empty?", NONE, NONE),
            (
                "Settle up March 2024: find plots with under 3 visits, and note their rent.",
                NONE,
                "March 2024 = month month\n3 = number visits",
            ),
            (
                "Mrs Oyelaran takes over bed 31 from Tom Vey, rent is £18.50",
                NONE,
                "Oyelaran = text new_tenant\n31 = number bed\nTom Vey = text old_tenant\n"
                "18.50 = number rent",
            ),
            (
                "tidy up the rain gauge download",
                "gauge_0412.csv",
                "gauge_0412.csv = file download",
            ),
            ("what did we spend last month", NONE, "last month = month month"),
        )
    ),
)
PROPOSE_GRAMMAR = f'start: "{NONE}" | LINE ("\\n" LINE){{0,5}}\n'
PROPOSE_GRAMMAR += r"LINE: /[^\n=]{1,120} = (text|number|month|file) [a-z][a-z_]{0,19}/"

MEND = (
    "A saved step no longer fits the files. Give the smallest replacements that make it fit again: "
    "`old` is text of the step, and `new` takes its place. Give none if it is not affected."
)
TO_MEND = "What has changed:\n{changes}\n\nThe step:\n{step}"
