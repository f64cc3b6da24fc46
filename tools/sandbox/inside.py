"""The script that runs Python inside the sandbox. It can import nothing of onbelay."""

import ast
import os
import site
import sys
import warnings

PROGRAM = "<code>"
_MOST_FRAMES, _LONGEST_MESSAGE = 3, 600


def run_code(code: bytes) -> None:
    """Like a notebook, it prints the value of a last expression: weak models forget to."""
    warnings.simplefilter("ignore", DeprecationWarning)  # they would be taken for the result
    tree = ast.parse(code, PROGRAM)
    last = tree.body[-1] if tree.body else None
    scope = {"__name__": "__main__", "__file__": os.path.abspath("main.py")}  # noqa: PTH100
    if isinstance(last, ast.Expr):
        tree.body.pop()
    exec(compile(tree, PROGRAM, "exec"), scope)
    if isinstance(last, ast.Expr):
        value = eval(compile(ast.Expression(last.value), PROGRAM, "eval"), scope)
        if value is not None:
            print(value)


def run_function(pickled: bytes) -> None:
    """Only JSON goes back, since a pickle from here could run code outside."""
    import asyncio
    import json
    import pickle

    with os.fdopen(os.dup(1), "w") as result, asyncio.Runner() as runner:
        os.dup2(2, 1)
        function, arguments, converter = pickle.loads(pickled)
        try:
            value = converter(wait=runner.get_loop().run_until_complete).convert(
                function(**arguments)
            )
        except Exception as error:
            if not {"code", "message", "mendable"} <= vars(error).keys():
                raise
            json.dump({"error": vars(error)}, result, default=str)
        else:
            json.dump({"value": value}, result)


def report(error: Exception, source: bytes, root: str) -> str:
    """The error, and the last lines of the code and of the workspace's modules that led to it."""
    import linecache
    import traceback

    places = [(f.f_code.co_filename, line) for f, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    shown = []
    for file, line in dict.fromkeys(places):
        if file == PROGRAM:
            text = b"".join(source.splitlines()[line - 1 : line]).decode()
            shown.append(f"Line {line}: {text.strip()[:200]}")
        elif (name := file.removeprefix(root)) != file:
            shown.append(f"{name}, line {line}: {linecache.getline(file, line).strip()[:200]}")
    del shown[1:-_MOST_FRAMES]
    return "\n".join([*shown, f"{type(error).__name__}: {str(error)[:_LONGEST_MESSAGE]}"])


def main() -> None:
    with open(os.environ["TMPDIR"] + "/input", "rb") as file:  # noqa: PTH123
        given = file.read()
    run = run_code if sys.argv.pop() == "code" else run_function
    sys.path.append("")  # last, so that no file in the workspace stands in for a library
    site.setquit()
    try:
        run(given)
    except Exception as error:
        sys.exit(report(error, given, os.environ["ONBELAY_WORKSPACE"] + "/"))


if __name__ == "__main__":
    main()
