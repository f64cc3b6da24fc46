"""The built-in set, in the order in which the model is told of it."""

from onbelay.tools.builtin.batch import change_files, run_tests
from onbelay.tools.builtin.code import run_command, run_python
from onbelay.tools.builtin.data import draw_chart, query_database, save_query, write_report
from onbelay.tools.builtin.filling import fill_column
from onbelay.tools.builtin.mapping import map_files, save_map
from onbelay.tools.builtin.prose import count_word_frequency, generate_summary
from onbelay.tools.builtin.reading import list_files, read_file, read_result
from onbelay.tools.builtin.replacing import replace_in_files
from onbelay.tools.builtin.search import search_files
from onbelay.tools.builtin.table_editing import edit_table
from onbelay.tools.builtin.writing import copy_file, delete_files, edit_file, move_files, write_file
from onbelay.tools.tool import Tool


def builtin_tools() -> list[Tool]:
    """The tools of an agent that is given none. Add your own to the list to keep these too."""
    return [
        read_file,
        search_files,
        list_files,
        query_database,
        count_word_frequency,
        generate_summary,
        map_files,
        run_python,
        run_command,
        run_tests,
        write_file,
        write_report,
        draw_chart,
        save_query,
        save_map,
        edit_file,
        replace_in_files,
        edit_table,
        fill_column,
        move_files,
        copy_file,
        delete_files,
        read_result,
        change_files,
    ]
