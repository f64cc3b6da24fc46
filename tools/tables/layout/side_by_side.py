"""Tables that stand beside each other in one sheet, with an empty column between them."""

from itertools import groupby

from onbelay.tools.tables.layout.headers import Layout, filled, kind_of


def blocks(layout: Layout) -> dict[str, slice]:
    """The columns of each, by its first heading. Empty if the gaps only space out one table."""
    rows = layout.first_rows
    used = set().union(filled(layout.header), *map(filled, rows))
    runs = [
        [*run] for is_used, run in groupby(range(len(layout.header)), used.__contains__) if is_used
    ]
    if len(runs) < 2 or min(map(len, runs)) < 2 or not all(layout.header[run[0]] for run in runs):
        return {}
    lengths = {sum(not filled(row).isdisjoint(run) for row in rows) for run in runs}
    headings = [{layout.header[place].casefold() for place in run} - {""} for run in runs]
    has_labels = all(
        kind_of(row[run[0]]) != "number" for run in runs for row in rows if run[0] in filled(row)
    )
    if not (has_labels and (len(lengths) > 1 or headings[0] & headings[1])):
        return {}
    return {layout.names[run[0]]: slice(run[0], run[-1] + 1) for run in runs}
