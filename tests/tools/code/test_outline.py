import time

import pytest

from onbelay.tools.code.mentions import find_mentions
from onbelay.tools.code.outline import LARGEST_PARSED, outline_of
from onbelay.tools.code.views import ranges_to_read

# Each has `go` on its second line. The last line uses it, and the first is a comment on it.
SAMPLES = {
    "a.py": ("# go\ndef go(p):\n  x = 'go'\nclass K:\n  def m(s): f'{go}'", "go K K.m"),
    "a.js": (
        "// go\nconst go = () => { let x };\nclass K { m() {} }\ne.f = () => go",
        "go K K.m f",
    ),
    "a.ts": ("// go\nexport function go() {}\ninterface I {}\ntype T = typeof go;", "go I T"),
    "a.tsx": ("// go\nfunction go() {}\nconst A = () => <p a={go}>go</p>;", "go A"),
    "a.go": ("// go\nfunc run() {}\ntype T struct{}\nfunc (t T) M() { run() }", "run T M"),
    "a.rs": ("// go\nfn go() {}\nstruct S;\nimpl S { fn m() { go() } }", "go S S S.m"),
    "a.java": ("// go\nclass Go {}\nclass K { int A = 1; K() { new Go(); } }", "Go K K.A K.K"),
    "a.c": ("// go\nchar *go(struct s *p) {}\n#define A 1\nint f() { int x = go(); }", "go A f"),
    "a.cpp": ("// go\nint &K::go() {}\nclass K { int m() { go(); } };", "go K K.m"),
    "a.cs": ("// go\nclass Go {}\nclass K { int A = 1; void M(Go g) {} }", "Go K K.A K.M"),
    "a.rb": ("# go\ndef go; end\nclass K; def self.m; go; end; end", "go K K.m"),
    "a.php": ("<?php // go\nfunction go() {}\nclass K { function m() { go(); } }", "go K K.m"),
    "a.kt": ("// go\nfun go() {}\nval a = go()", "go a"),
    "a.swift": ("// go\nfunc go() {}\nlet a = go()", "go a"),
    "a.lua": ("-- go\nlocal function go() end\nfunction M.f() go() end", "go f"),
    "a.sh": ("# go\ngo() { echo; }\nA=$(go)", "go A"),
}
SHOP = """\
def total(): ...
def handle(): ...
def gross_price(): ...
def price(): ...
class Cart:
    def total(self): ...
"""


def path_of(definition):
    return ".".join(one.name for one in (*definition.parents, definition))


@pytest.mark.parametrize("name", SAMPLES)
def test_definitions_and_uses_in_each_language(name):
    text, defined = SAMPLES[name]
    outline = outline_of(name, text)
    assert list(map(path_of, outline.definitions)) == defined.split()
    assert outline.definitions[0].line == 1
    assert [use.start for use in outline.uses(defined.split()[0])] == [text.count("\n")]


def test_a_definition_has_its_decorators_and_knows_its_comment():
    outline = outline_of("a.py", "import os  # no\n# é\n# two\n@a\n@b(1)\ndef f():\n    pass\n")
    [one] = outline.definitions
    assert (one.comment, one.lines, one.line) == (range(1, 3), range(3, 7), 5)
    assert outline.imports == [range(1)]


def test_what_is_required_is_an_import_and_no_definition():
    outline = outline_of("a.js", 'const load = require("./load");\n')
    assert (outline.definitions, outline.imports) == ([], [range(1)])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", SHOP),
        ("a.py", ""),
        ("a.py", SHOP + " " * LARGEST_PARSED),
        ("a.js", "\0\ud800'"),
        ("a.js", "[\n" * 20_000),
        ("a.js", "function total() {} " * 20_000),
    ],
    ids=["prose", "empty", "too large", "no text", "deep", "minified"],
)
def test_what_cannot_be_parsed_has_no_definitions(name, text):
    outline = outline_of(name, text)
    assert (outline.definitions, list(outline.uses("total"))) == ([], [])


def test_the_largest_file_is_quick():
    text = "".join(f"/* é */ function f{n}(a) {{ return f0(a); }}\n" for n in range(20_000))
    start = time.process_time()
    assert len(outline_of("a.js", text).definitions) == 20_000
    assert ranges_to_read("a.js", text, "What does f0() do?", 1500, 6)[0]
    assert time.process_time() - start < 10


@pytest.mark.parametrize(
    ("goal", "meant"),
    [
        ("handle nothing in grossPrice", ["gross_price", "handle"]),
        ("round the gross price", ["gross_price"]),
        ("让gross_price更快", ["gross_price"]),
        ("round Cart.total", ["Cart.total"]),
        ("round total", ["total", "Cart.total"]),
        ("tidy up total.py", []),
        ("say 'the total is wrong' louder", []),
    ],
)
def test_which_definitions_a_goal_names(goal, meant):
    assert [path_of(m.definition) for m in find_mentions(goal, outline_of("a.py", SHOP))] == meant


def test_a_reader_is_told_when_uses_are_left_out():
    text = SHOP + "\ngross_price()\n" * 3
    assert ranges_to_read("a.py", text, "Who calls gross_price?", 1500, 4)[1]
    ranges, is_all = ranges_to_read("a.py", text, "Who calls gross_price?", 1500, 3)
    assert (ranges, is_all) == ([range(2, 3), range(7, 8), range(9, 10)], False)
