"""What a model is told when it is asked for a typed value."""

import json

FIELDS = "Reply with JSON:\n{fields}"
ABSENT = "Copy names and figures as they stand. Write null for what is not given. Never guess."
REPAIR = "Correct this: {fault}"
NOT_THERE = "{name} does not stand in the text. Copy the whole of it exactly"

KINDS = ["mine", "copied"]
FIELD = "Task: {order}\nField: {field}"
COPIED = [
    ("system", "Is the field's value copied from a given text, or is it yours to judge or write?"),
    *(
        turn
        for order, field, kind in (
            ("Read this note", "locker (Its number)", "copied"),
            ("Read this note", "tone", "mine"),
            ("Tell me about otters", "habitat", "mine"),
            ("We need tiles by Friday", "supplier", "copied"),
            ("Fill in the form from the letter", "gist (One line)", "mine"),
            ("Fill in the form from the letter", "town", "copied"),
        )
        for turn in (
            ("user", FIELD.format(order=order, field=field)),
            ("assistant", json.dumps(kind)),
        )
    ),
]
