"""The prompts in which the model chooses files by a condition, and then their places."""

from onbelay.runtime.prompt.examples import FewShot

WHICH_FILES = "{files}\nRequest: {goal}"
SELECTION = FewShot(
    """\
Name the operation: move, rename, copy, delete, move by date, or rename by date. Say where to. \
Then write the simplest SQLite condition for the files that it applies to, as they are now. The \
columns are folder, name, extension, kind ('image', 'audio' or 'video'), text, lines, bytes, \
modified, dated (the date in its name, or else modified) and is_duplicate. If the request is \
about what files hold, say: edit inside a file, or write a new file.""",
    tuple(
        (WHICH_FILES.format(files=files, goal=goal), reply)
        for files, goal, reply in (
            (
                "songs/ hymn.mp3 [audio]\n./ take2.mp3 [audio]\n./ rent.csv\n"
                "old/ intro.wav [audio]",
                "Gather the music in songs",
                "move TO 'songs' WHERE kind = 'audio';",
            ),
            (
                "tickets/ t4.txt (2 lines: Ticket 4 State: open), "
                "t7.txt (2 lines: Ticket 7 State: cancelled) and 5 more\n./ memo.txt",
                "Bin the cancelled tickets",
                "delete WHERE folder = 'tickets' AND text LIKE '%State: cancelled%';",
            ),
            (
                "takes/ rec 1.wav, rec 2.wav [audio]\n./ setlist.md",
                "The takes should begin with live, as in live 1.wav",
                "rename TO 'live 1.wav' WHERE folder = 'takes';",
            ),
            (
                "club/ timetable.ods, members.ods",
                "I need a second timetable, as noor.ods",
                "copy TO 'noor.ods' WHERE name = 'timetable.ods';",
            ),
            (
                "./ a.pdf (9 lines: Gas bill), b.pdf (30 lines: Lease of flat 2)",
                "Find the lease and call it flat.pdf",
                "rename TO 'flat.pdf' WHERE extension = 'pdf' AND text LIKE '%lease%';",
            ),
            (
                "./ bill_jan.pdf, bill_feb.pdf, map.pdf\n./ todo.txt",
                "Put the bills into a folder for each year",
                "move by date TO 'year' WHERE name LIKE 'bill%';",
            ),
            (
                "dumps/ mon.bak, tue.bak, keep.bak\n./ run.sh",
                "Clear out the backups from before 2020, apart from keep.bak",
                "delete WHERE extension = 'bak' AND dated < '2020-01-01' AND name != 'keep.bak';",
            ),
            (
                "post/ 1.txt (4 lines: From: Ines), 2.txt (6 lines: From: Noor)\n./ rota.csv",
                "File each letter under its sender",
                "move TO 'sender' WHERE folder = 'post';",
            ),
            (
                "replies/ r1.txt (3 lines: Name: Lena Coming: yes), r2.txt (1 line: Name:)",
                "Some replies stop after the first line, move them to spoilt",
                "move TO 'spoilt' WHERE folder = 'replies' AND lines <= 1;",
            ),
            (
                "takes/ a.wav, b.wav [audio]\ntakes/old/ c.wav [audio]\n./ setlist.md",
                "Copy the two newest of all the takes to best",
                "copy TO 'best' WHERE folder LIKE 'takes%' ORDER BY modified DESC LIMIT 2;",
            ),
            (
                "./ minutes_2018_3.txt, minutes_2019_1.txt, rent_2019.txt",
                "Bin the minutes of 2019",
                "delete WHERE name LIKE 'minutes%' AND dated LIKE '2019%';",
            ),
            (
                "./ site.ini (3 lines: theme = old)",
                "Move the site to the new theme",
                "edit inside a file",
            ),
            ("./ spring.csv, autumn.csv", "Join the two into year.csv", "write a new file"),
        )
    ),
    proposes=True,
)

TO_PLACE = "Files:\n{files}\n\n{notes}Request: {goal}"
PLACING = FewShot(
    "Write one command for each file. Paths start at the top folder. A name keeps its spelling, "
    "unless the request changes it.",
    tuple(
        (TO_PLACE.format(files=files, notes="", goal=goal), f"```bash\n{commands}\n```")
        for files, goal, commands in (
            (
                "take 2.mp3\nold/Intro.wav",
                "Gather the music in a folder Songs",
                'mv "take 2.mp3" "Songs/"\nmv "old/Intro.wav" "Songs/"',
            ),
            (
                "club/timetable.ods",
                "I need a second timetable, call it for Noor",
                'cp "club/timetable.ods" "club/for Noor.ods"',
            ),
            (
                "post/1.txt (From: Ines / Dear all)\npost/2.txt (From: Noor / Hello)",
                "File each letter under its sender",
                'mv "post/1.txt" "post/Ines/"\nmv "post/2.txt" "post/Noor/"',
            ),
            (
                "map.pdf (Route to the hall)\n\nThere is also the folder trip 2021/",
                "map goes with the trip stuff",
                'mv "map.pdf" "trip 2021/"',
            ),
            (
                "takes/rec 1.wav\ntakes/rec 12.wav",
                "The takes should begin with live, as in live 1.wav",
                'mv "takes/rec 1.wav" "takes/live 1.wav"\n'
                'mv "takes/rec 12.wav" "takes/live 12.wav"',
            ),
        )
    ),
    proposes=True,
)
