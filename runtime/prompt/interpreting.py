"""The prompt in which the model reads a goal with the folder in view."""

from onbelay.runtime.prompt.examples import FewShot

TO_INTERPRET = "{files}\nRequest: {goal}"
TO_INTERPRET_QUESTION = "{files}\nQuestion: {goal}"
SEVERAL_STEPS = "several_steps"
OTHER_FILES = "Other files: {names}"
_LOANS = '"loans 2021.ods": Reader, Title, Due, Fine'
_CHOIR = '"choir members.xlsx": Singer, Voice, Joined'
INTERPRET = FewShot(
    """\
The user has these files, and types in a hurry. Name the file that they mean, or several if the \
request needs them. Write the request again as one clear order or question, with the real names of \
columns. Keep each detail, and add none. Then name the function:
answer: tell the user something, and change nothing
edit_file: add, change or remove rows, columns, text, settings or code in a file that is there
add_row, calculate_column: do that in a table that is there
classify_rows: fill a column by understanding the words of each row, where no formula can
copy_passage, move_passage: take one section or paragraph of a document over, word for word
extract_lines: save all the lines of a log or text that have something in common
create_table: make a new table from some rows of another
merge_table: make one new table from several
convert_table: save a whole table in another format
split_table: make several new tables from one
create_file: make any other new file
move_files, rename_files, delete_files: do that to whole files
copy_files: the same, where the original is to stay too
several_steps: a big job that no single one of these can do""",
    tuple(
        (
            (TO_INTERPRET_QUESTION if reply[-1] == "answer" else TO_INTERPRET).format(
                files="\n".join(files), goal=goal
            ),
            "File: " + "\n".join(reply),
        )
        for files, goal, *reply in (
            (
                ['"loans 2020.ods": Reader, Title, Due, Fine', _LOANS, 'Other files: "notes.txt"'],
                "fines for 21 wat do they come to",
                '"loans 2021.ods"',
                "What is the sum of Fine?",
                "answer",
            ),
            (
                [_CHOIR, '"concert.docx": Spring concert'],
                "get rid of 3rd one in the singers thing she left",
                '"choir members.xlsx"',
                "Delete the third row.",
                "edit_file",
            ),
            (
                ['"Leaflet.docx": Open day', '"hall guide.pdf": Access … Fire exits'],
                "need the fire bit out of the guide in our leaflet dont reword",
                '"hall guide.pdf"',
                'Copy the section "Fire exits" into "Leaflet.docx", word for word.',
                'copy_passage to "Leaflet.docx"',
            ),
            (
                [_LOANS, 'Other files: "rota.xlsx", "map.pdf"'],
                "seperate spreadsheet late ones, only where fine over 2",
                '"loans 2021.ods"',
                "Create a new table of the rows where Fine is over 2.",
                'create_table to "late ones.xlsx"',
            ),
            (
                ['"takes/rec 1.wav"', '"takes/rec 2.wav"', '"setlist.md"'],
                "The recordings can all go into an attic folder.",
                "many",
                'Move all the wav files in "takes" into a folder "attic".',
                "move_files",
            ),
            (
                ['"setup/kiosk.ini": [screen] brightness = 80', '"readme.txt": The kiosk'],
                "On Friday I want the kiosk's screen at 50, and leave the sound alone.",
                '"setup/kiosk.ini"',
                "Set brightness to 50, and leave the sound as it is.",
                "edit_file",
            ),
            (
                ['"fares.md": Each trip costs 0.30 a km', '"vans.csv": Van, Driver, Km'],
                "Was bekommt Noor für alle Fahrten?",
                '"vans.csv", "fares.md"',
                "Was ergibt die Summe von Km für Noor, mal dem Satz je km?",
                "answer",
            ),
            (
                ['"Poster old.pdf": Summer fair', '"Poster draft.docx": Autumn fair'],
                "put the word poster on the stick folder as well",
                '"Poster draft.docx"',
                'Copy the file "Poster draft.docx" into "stick".',
                "copy_files",
            ),
            (
                ['"scan1.pdf": Gas bill', '"scan2.pdf": Van insurance'],
                "Whichever is the insurance should be called van",
                '"scan2.pdf"',
                'Rename the file "scan2.pdf" to "van.pdf".',
                "rename_files",
            ),
            (
                ['"trip rules.md": Children count half', 'Other files: "r1.pdf" and 40 more'],
                "Settle up the trip from all the receipts, by our rules, and write to each family",
                "many",
                "Read the rules and every receipt, work out the shares, and write the letters.",
                SEVERAL_STEPS,
            ),
            (
                ['"boiler.log": 06:00 pump on'],
                "Copy whatever the log says on the pump to a file, as it stands",
                '"boiler.log"',
                "Save each line that mentions the pump.",
                'extract_lines to "pump.txt"',
            ),
            (
                ['"feedback.csv": Visitor, Comment'],
                "go thru what visitors wrote n mark happy or unhappy",
                '"feedback.csv"',
                "Add a column that says if each Comment is happy or unhappy.",
                "classify_rows",
            ),
            (
                ['"tickets.xlsx": Show, Sold, Price', 'Other files: "shows.txt"'],
                "tickets i want takings next to them so sold x price",
                '"tickets.xlsx"',
                "Add a column Takings that is Sold times Price.",
                "calculate_column",
            ),
            (
                [_CHOIR],
                "Write Lena a short welcome that says which voice she sings.",
                '"choir members.xlsx"',
                "Write a short welcome to Lena that names her Voice.",
                'create_file to "welcome.txt"',
            ),
            (
                [_CHOIR, 'Other files: "fees.csv"'],
                "each voice wants its own list out of members",
                '"choir members.xlsx"',
                "Make one file for each value of Voice.",
                "split_table",
            ),
            (
                ['"rota old.xlsx": Day, Helper', '"rota.xlsx": Day, Helper'],
                "old rota can go dont need it",
                '"rota old.xlsx"',
                'Delete the file "rota old.xlsx".',
                "delete_files",
            ),
            (
                ['"menu.docx": Menu … Scones 2.00', '"costs.csv": Item, Cost'],
                "scones on the menu wrong take what costs says",
                '"menu.docx"',
                'Set the price of scones to their Cost in "costs.csv".',
                'edit_file using "costs.csv"',
            ),
            (
                ['"bins.csv": Part, Shelf … Hinges,4', 'Other files: "van.pdf"'],
                "hinges are on 9, stick that in the list",
                '"bins.csv"',
                "In the row for Hinges, set Shelf to 9.",
                "edit_file",
            ),
            (
                ['"scores/aria.pdf": Handel', '"scores/hymn.pdf": Tallis'],
                "can the scores be all in capitals, as in ARIA.pdf",
                "many",
                'Rename each file in "scores" to capitals.',
                "rename_files",
            ),
            (
                ['"stock.xlsx": Part, Count', 'Other files: "bins.csv", "van.pdf"'],
                "shop cant open our stock they need it as csv, same stuff in it",
                '"stock.xlsx"',
                "Convert the table to a new csv file.",
                'convert_table to "stock.csv"',
            ),
            (
                ['"repairs.xlsx": Item, Cost', 'Other files: "rota.xlsx"'],
                "kettle fixed today 18 quid stick it on repairs",
                '"repairs.xlsx"',
                "Add a row with Item kettle and Cost 18.",
                "add_row",
            ),
            (
                ['"handbook.txt": Handbook … Lockers are in the cellar', _LOANS],
                "Fill me in on where the lockers are.",
                '"handbook.txt"',
                "Where are the lockers?",
                "answer",
            ),
        )
    ),
)

NO_PLAN = "I have to look through the files first."
PARTS = FewShot(
    f"""\
Cut the request into as few parts as it needs. A part is one question to a document, one query, \
one edit of a file, one new file, or one move of files. It names its files, and keeps each \
condition that bears on it. It will see only the results of the parts before it. If the work \
needs a script, many files read or changed, or rules that you have not seen, say: {NO_PLAN}""",
    tuple(
        (TO_INTERPRET.format(files="\n".join(files), goal=goal), "\n".join(reply))
        for files, goal, *reply in (
            (
                [_LOANS, '"notice.docx": Reading room', '"rules.txt": A reader may owe 10'],
                "find who owes most, put them on the notice, and clear their fines",
                '- Which Reader in "loans 2021.ods" has the highest sum of Fine?',
                '- Add that reader to "notice.docx".',
                '- In "loans 2021.ods", set Fine to 0 for that reader.',
            ),
            (
                [
                    '"takes/rec 1.wav"',
                    '"programmes/may.pdf": Concert',
                    'Other files: "a.txt" and 80 more',
                ],
                "Match each recording to its programme, and shelve it by composer and season",
                NO_PLAN,
            ),
            (
                [_CHOIR, '"fees.csv": Singer, Paid'],
                "Go through members and fees and give me a sheet of the altos who have not paid",
                '- Save the altos of "choir members.xlsx" who have not paid by "fees.csv".',
            ),
        )
    ),
)
