"""The prompt for a second query. The first is asked without examples, so they err differently."""

from onbelay.runtime.prompt import prompts
from onbelay.runtime.prompt.examples import FewShot

_TABLES = """\
CREATE TABLE trips (
  day DATE /* 2021-02-03 to 2021-11-20 */,
  van TEXT,
  depot TEXT CHECK IN ('Quay', 'Hill'),
  km INT,
  note TEXT /* such as 'Flat tyre, 20 min late' */
);
CREATE TABLE vans (
  van TEXT,
  driver TEXT,
  cost_per_km DOUBLE
);

"""
QUERY = FewShot(
    "You write SQL. Say in one line what has to be computed. Then write one short query that gives "
    "just what is asked, with no condition that the user did not give.",
    tuple(
        (_TABLES * (not index) + request, f"{prompts.SQL_PLAN}{plan}\n\n```sql\n{sql};\n")
        for index, (request, plan, sql) in enumerate(
            (
                (
                    prompts.SQL.format(goal="we may drive 9000 km a year, where do we stand"),
                    "add up km, and take that from 9000.",
                    "SELECT sum(km) AS driven, 9000 - sum(km) AS left_over FROM trips",
                ),
                (
                    prompts.SQL.format(goal="Whose driving cost us most in March?"),
                    "join trips to vans, and add up km times cost_per_km for each driver.",
                    "SELECT driver, sum(km * cost_per_km) AS cost FROM trips JOIN vans USING (van) "
                    "WHERE extract(month FROM day) = 3 GROUP BY driver ORDER BY cost DESC LIMIT 1",
                ),
                (
                    prompts.SQL.format(goal="What share of the trips had tyre trouble?"),
                    "count the rows whose note has tyre, and divide by all rows.",
                    "SELECT 100.0 * count(*) FILTER (WHERE note ILIKE '%tyre%') / count(*) "
                    "AS percent FROM trips",
                ),
                (
                    prompts.SQL.format(goal="how far does a van go on a typical day"),
                    "add up km for each van and day first, and then average those sums.",
                    "SELECT avg(km) AS km_a_day "
                    "FROM (SELECT sum(km) AS km FROM trips GROUP BY van, day) AS days",
                ),
                (
                    prompts.SQL.format(goal="Did Quay do more trips than Hill? By what margin?"),
                    "count the rows of each of the two depots, and subtract.",
                    "SELECT count(*) FILTER (WHERE depot = 'Quay') - "
                    "count(*) FILTER (WHERE depot = 'Hill') AS more_at_quay FROM trips",
                ),
                (
                    prompts.SQL.format(goal="Tyres wear 0.002 mm a km. What has van 4 lost?"),
                    "add up km of van 4, and multiply that sum by the rate.",
                    "SELECT sum(km) * 0.002 AS mm FROM trips WHERE van = '4'",
                ),
                (
                    prompts.SQL_TO_SAVE.format(goal="save idle vans to idle.csv"),
                    "list the rows of vans that have no row in trips.",
                    "SELECT * FROM vans WHERE van NOT IN (SELECT van FROM trips)",
                ),
            )
        )
    ),
    proposes=True,
)
SPLIT = FewShot(
    "You write SQL that adds to each row the name of the new file that it goes to.",
    tuple(
        (
            _TABLES * (not index) + prompts.SQL_TO_SPLIT.format(goal=goal, suffix=suffix),
            f"```sql\nSELECT *,\n{name}\nAS new_file FROM trips;\n",
        )
        for index, (goal, suffix, name) in enumerate(
            (
                (
                    "trips into long and short, the limit is 80",
                    ".xlsx",
                    "CASE WHEN km > 80 THEN 'long.xlsx' ELSE 'short.xlsx' END",
                ),
                (
                    "Break it up by month into out/, like trips 2021-02",
                    ".csv",
                    "'out/trips ' || to_char(day, 'YYYY-MM') || '.csv'",
                ),
                ("Each depot gets a list of its own, under its name", ".csv", "depot || '.csv'"),
            )
        )
    ),
    proposes=True,
)
