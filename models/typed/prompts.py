"""What a model is told when it is asked for a typed value."""

import json

FIELDS = "Reply with JSON:\n{fields}"
ABSENT = """\
A field gets a value only if the text gives one of exactly that kind, and is null otherwise. Copy \
names and figures as they stand. A general word or a description is no name. No words go into two \
fields. Examples:

I'd like something by Ada Quill from the library
{"author": "Ada Quill", "publisher": null, "genre": null}

When does the next big ferry leave Oban?
{"ship_name": null, "port": "Oban", "sea": null}

Two seats for Night Train at a cinema near me
{"film": "Night Train", "cinema": null, "seats": 2}

Is this kettle in stock at Harlow's?
{"brand": null, "model": null, "shop": "Harlow's"}"""
REPAIR = "Correct this: {fault}"
NOT_THERE = "{name} does not stand in the text. Copy the whole of it exactly"
IN_PART = "{name} needs a day and a month. Copy the whole of it exactly"
NO_YEAR = "{name} needs its year. Write the day, the month and the year"
NOT_GIVEN = "the text does not give {name}. Make it null, unless you can copy it exactly"
CUT_SHORT = "the text has {amount.written} for {name}, and that number is {amount.number}"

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

MISPLACED = "{value} is {kind}. It belongs in {field}, and not in {name}"
TO_SORT = "Text: {text}\nFields: {fields}\nValue: {value}"
SORTING = "\n\n".join(
    [
        "Say in a few words what the value really is. Then name the field for that. Examples:",
        *(
            TO_SORT.format(text=text, fields=fields, value=value)
            + f"\n{json.dumps({'is': kind, 'field': field})}"
            for text, fields, value, kind, field in (
                ("Does it cross the Baltic?", "ship, port, sea", "Baltic", "a sea", "sea"),
                ("Book me on the Lady Anne", "ship, port, sea", "Lady Anne", "a ship", "ship"),
                ("Send it to Ontario", "town, province", "Ontario", "a province", "province"),
            )
        ),
    ]
)
