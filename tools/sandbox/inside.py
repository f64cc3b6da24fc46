"""The script that runs Python inside the sandbox. It can import nothing of onbelay."""

import ast
import os
import site
import sys
import warnings

PROGRAM = "<code>"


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


def report(error: Exception, source: bytes) -> str:
    """The error and the line that caused it. A whole traceback would cost many tokens."""
    line, frame = getattr(error, "lineno", None), error.__traceback__
    line = line if isinstance(error, SyntaxError) and error.filename == PROGRAM else None
    while frame:
        line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == PROGRAM else line
        frame = frame.tb_next
    text = f"{type(error).__name__}: {error}"
    if line is None:
        return text
    shown = b"".join(source.splitlines()[line - 1 : line]).decode().strip()[:200]
    return f"Line {line}: {shown}\n{text}"


def main() -> None:
    with open(os.environ["TMPDIR"] + "/input", "rb") as file:  # noqa: PTH123
        given = file.read()
    run = run_code if sys.argv.pop() == "code" else run_function
    sys.path.append("")  # last, so that no file in the workspace stands in for a library
    site.setquit()
    try:
        run(given)
    except Exception as error:
        sys.exit(report(error, given))


if __name__ == "__main__":
    main()
