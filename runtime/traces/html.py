"""HTML pages that stand alone: no script, nothing fetched, and every value escaped."""

from typing import Any

import jinja2

from onbelay.tools.text.display import spelled_out

_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
:root { color-scheme: light dark }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin-bottom: 1.5rem }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid #8884 }
pre { white-space: pre-wrap; overflow-wrap: anywhere; background: #8881; padding: .7rem }
small { overflow-wrap: anywhere }
</style>
"""


def render(body: str, title: str, **values: Any) -> str:
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.filters["percent"] = "{:.0%}".format
    return spelled_out(environment.from_string(f"{_HEAD}{body}</html>").render(values, title=title))
