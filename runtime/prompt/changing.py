"""Prompts that teach the everyday shapes of a change by example."""

from onbelay.runtime.prompt.examples import FewShot

TO_EDIT_ROWS = "{table}\n{rows}\n\n{notes}Request: {goal}"
WRITE_STATEMENTS = "\n\nWrite the PostgreSQL statements that make this change."
_LOANS = (
    "CREATE TABLE loans (reader TEXT, days NUMERIC, fine NUMERIC);",
    "rowid,reader,days,fine\n1,Ines Prado,12,1.5\n2,Noor Aziz,30,4\n6,Jonas Berg,7,0",
)
_FIRINGS = (
    "CREATE TABLE firings (day DATE, kiln TEXT, hours NUMERIC);",
    "rowid,day,kiln,hours\n1,2021-03-01,Large,9\n4,2021-04-19,Small,6",
)
EDIT_ROWS = FewShot(
    """\
You change a table with PostgreSQL. You see its first and last rows, and some others. rowid is a \
row's number. Name the kind of change, and write its statement. The kinds are: Change values, \
Empty a column, Add a row, Add a summary row, Add a column, Delete rows, Delete duplicates, Delete \
a column, Rename a column, Sort the rows, Swap rows, Swap columns, Move a row, Move a column.""",
    tuple(
        (TO_EDIT_ROWS.format(table=table, rows=rows, notes="", goal=goal), reply)
        for (table, rows), goal, reply in (
            (
                _LOANS,
                "Noor has paid her fine",
                "Change values:\nUPDATE loans SET fine = 0 WHERE reader = 'Noor Aziz';",
            ),
            (
                _LOANS,
                "Show the highest underneath",
                "Add a summary row:\n"
                "INSERT INTO loans SELECT 'Highest', max(days), max(fine) FROM loans;",
            ),
            (
                _FIRINGS,
                "Remove all the hours, I'll enter them again",
                "Empty a column:\nUPDATE firings SET hours = NULL;",
            ),
            (
                _LOANS,
                "Take out the bottom three, and show the weeks",
                "Delete rows:\nDELETE FROM loans WHERE rowid IN (4, 5, 6);\nAdd a column:\n"
                'ALTER TABLE loans ADD COLUMN "Weeks" NUMERIC;\n'
                'UPDATE loans SET "Weeks" = days / 7;',
            ),
            (
                _FIRINGS,
                "small one ran 5 hours on 2 may 2021",
                "Add a row:\nINSERT INTO firings VALUES ('2021-05-02', 'Small', 5);",
            ),
            (
                _LOANS,
                "Give each a shelf mark: 100, 105, 110 and so on",
                'Add a column:\nALTER TABLE loans ADD COLUMN "Shelf mark" NUMERIC;\n'
                'UPDATE loans SET "Shelf mark" = 100 + (rowid - 1) * 5;',
            ),
            (
                _FIRINGS,
                "It was the small kiln on 1 March, put that in",
                "Change values:\nUPDATE firings SET kiln = 'Small' WHERE day = '2021-03-01';",
            ),
        )
    ),
    proposes=True,
)

TO_EDIT_LINES = "{sources}{name}:\n{lines}\n\nRequest: {goal}"
EDIT_LINES = FewShot(
    "You edit a file by its lines. Change only what is asked, and keep to the file's own style.",
    tuple(
        (TO_EDIT_LINES.format(sources="", name=name, lines=lines, goal=goal), reply)
        for name, lines, goal, reply in (
            (
                "kiosk.ini",
                "1|[screen]\n2|level = 80\n3|\n4|[sound]\n5|level = 3  # of 9\n6|beep = on",
                "Turn the sound up to 5, and no more beeping",
                "Replace 5|level = 3  # of 9\nwith 5|level = 5  # of 9\n"
                "Replace 6|beep = on\nwith 6|beep = off",
            ),
            (
                "trip.md",
                "1|## Pack\n2|- [x] Tent\n3|- [ ] Map\n4|\n5|## Buy\n6|- [ ] Gas",
                "we need to pack a torch too",
                "After 3|- [ ] Map\nadd 4|- [ ] Torch",
            ),
            (
                "notice.docx",
                "1|Dear singers,\n2|We meet at six. Bring a pen.\n3|Tea is free.\n4|Noor",
                "Cut the bit on tea, and it's seven now",
                "Replace 2|We meet at six. Bring a pen.\nwith 2|We meet at seven. Bring a pen.\n"
                "Delete 3|Tea is free.",
            ),
            (
                "stalls.json",
                '1|{\n2|  "jam": {\n3|    "tables": 1\n4|  }\n5|}',
                "The jam stall needs power",
                'Replace 3|    "tables": 1\nwith 3|    "tables": 1,\nand 4|    "power": true',
            ),
            (
                "crew.yaml",
                "1|- name: Ines\n2|  van: 4\n3|- name: Jonas\n4|  van: 7",
                "Lena, with van 2, goes first. Jonas has left",
                "Before 1|- name: Ines\nadd 1|- name: Lena\nand 2|  van: 2\n"
                "Delete 3|- name: Jonas\nDelete 4|  van: 7",
            ),
        )
    ),
    proposes=True,
)

TO_PICK_LINES = "{lines}\n\nRequest: {goal}"
_GUIDE = """\
1 Hall guide
2 # Access
3 The ramp is at the side door.
4 Ring for help with it.
5 # Fire exits
6 There is one behind the stage.
7 Meet on the green, and wait to be…
8 # Heating
9 The boiler starts at six."""
PICK_LINES = FewShot(
    "Say which part of the text is to be taken. A section ends just above the next heading.",
    (
        (
            TO_PICK_LINES.format(lines=_GUIDE, goal="Put the fire part into our leaflet"),
            "Section: 5 # Fire exits",
        ),
        (
            "Request: Noor needs what it says under Access",
            "First: 2 # Access\nLast: 4 Ring for help with it.",
        ),
        (
            "Request: Only the sentence on the ramp",
            "First: 3 The ramp is at the side door.\nLast: 3 The ramp is at the side door.",
        ),
    ),
    proposes=True,
)
PICK_PLACE = "{name}:\n{lines}\n\nRequest: {goal}\n\nWhere in {name} does the text go?"

TO_LABEL = "{sources}{rows}\n\nRequest: {goal}"
COMPUTED = "A formula can do it."
LABELS = FewShot(
    "A column of a table is to be filled, row by row. Name the columns that have to be read for "
    "that, the column to write, and the choices for it if the user or a file gives any. "
    f"If no words have to be understood, say: {COMPUTED}",
    (
        (
            TO_LABEL.format(
                sources="",
                rows="Visitor,Day,Comment\nInes,Monday,Far too crowded",
                goal="mark each as happy or unhappy",
            ),
            'Read: "Comment"\nWrite: "Mood"\nChoices: "happy", "unhappy"',
        ),
        (
            TO_LABEL.format(
                sources="",
                rows="Plot,Address,Town\n4,12 Elm Road Whitby,",
                goal="Fill in the towns",
            ),
            'Read: "Address"\nWrite: "Town"\nChoices: none',
        ),
        (
            TO_LABEL.format(
                sources="", rows="Reader,Days\nInes,12", goal="Put late by those over 14 days"
            ),
            COMPUTED,
        ),
        (
            TO_LABEL.format(
                sources="crews.txt:\nPlumbing\nElectrics\nGrounds\n\n",
                rows="Fault,Room,Cost\nTap drips,Kitchen,40",
                goal="Which of our crews should take each fault? Add that",
            ),
            'Read: "Fault"\nWrite: "Crew"\nChoices: "Plumbing", "Electrics", "Grounds"',
        ),
    ),
    proposes=True,
)
