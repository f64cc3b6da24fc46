import json

import pytest

from onbelay import Journal
from tests.scripts import answer, call, fill, onbelay, script_file

SUITE = {
    "rent.toml": """
        goal = "What is the rent?"
        kind = "lookup"
        fixtures = "flat"
        [check]
        contains = [950]
    """,
    "flat/lease.txt": "The rent is 950. <script>alert(1)</script>",
    "order.toml": """
        goal = "Where is order 7?"
        tools = "desk.py"
        [check]
        contains = [["late", "delayed"]]
    """,
    "desk.py": "from onbelay import tool\n@tool\ndef read_file(path: str):\n    return 'late'",
}
READ = call("read_file", path="lease.txt")


@pytest.fixture
def models(folder, tmp_path):
    fill(folder, SUITE)
    answers = {"good": "950, late", "bad": "It is delayed."}
    return [script_file(tmp_path / name, [READ, answer(text)]) for name, text in answers.items()]


def test_models_are_compared_on_a_users_suite(folder, tmp_path, models):
    done = onbelay("eval", folder, "-m", models[0], "-m", models[1], "--out", tmp_path / "out")
    assert done.returncode == 0
    assert all(part in done.stdout for part in ("2/2 100%", "1/2 50%", "wrong_answer 1"))
    report = json.loads((tmp_path / "out/results.json").read_text())
    assert report["pairs"][0]["only_first"] == ["rent#0"]
    assert len({case["setup"]["sha256"] for case in report["cases"]}) == 2
    page = (tmp_path / "out/report.html").read_text()
    assert "The rent is 950. &lt;script&gt;" in page
    assert "<script" not in page
    assert all(part in page for part in ("950, late", "It is delayed.", "cannot tell it from"))
    assert all(10**7 < case["peak_memory"] < 10**10 for case in report["cases"])


def test_an_agent_file_is_scored_field_by_field(folder, tmp_path):
    fields = {"state": {"type": "string"}, "day": {"type": "string", "format": "date"}}
    fields |= {"cost": {"type": "number"}, "ref": {"type": ["string", "null"]}}
    value = {"state": "Late", "day": "14 March 2026", "cost": 5, "ref": None}
    script_file(tmp_path / "script", [READ, answer(value)])
    agent = 'model = "script:script"\ninstructions = "Be brief."\n[tools]\nfiles = ["desk.py"]'
    fill(tmp_path, {"desk.py": SUITE["desk.py"], "agent.toml": agent})
    task = """
        goal = "How is the order?"
        instructions = "Never round."
        attachment = "Sent on 14 March 2026."
        output = "order.json"
        [check]
        fields = {state = "late", day = 2026-03-14, cost = 6}
        absent = ["ref"]
    """
    fill(
        folder, {"a.toml": task, "order.json": json.dumps({"type": "object", "properties": fields})}
    )
    out = tmp_path / "out"
    done = onbelay("eval", folder, "--agent", tmp_path / "agent.toml", "--out", out)
    assert "3/4" in done.stdout
    [case] = json.loads((out / "results.json").read_text())["cases"]
    assert case["fields"] == {"state": True, "day": True, "cost": False, "ref": True}
    assert "| late" in case["trace"]
    with Journal(out / "state") as journal:
        assert "Be brief.\nNever round." in journal.steps(case["run_id"])[0].prompt


def test_it_resumes_after_a_torn_write_and_reruns_a_changed_task(folder, tmp_path, models):
    def saved():
        done = onbelay("eval", folder, "-m", models[0], "--out", tmp_path / "out")
        return [line.split()[1] for line in done.stderr.splitlines() if "(saved)" in line]

    assert saved() == []
    cases = tmp_path / "out/cases.jsonl"
    cases.write_bytes(cases.read_bytes()[:-30])
    assert saved() == ["order:"]
    assert saved() == ["order:", "rent:"]
    fill(folder, {"flat/lease.txt": "The rent is 950 now."})
    assert saved() == ["order:"]


def test_a_regression_exits_with_1(folder, tmp_path, models):
    onbelay("eval", folder, "-m", models[0], "--out", tmp_path / "old")
    same, worse = (onbelay("eval", folder, "-m", m, "--compare", tmp_path / "old") for m in models)
    assert (same.returncode, worse.returncode) == (0, 1)
    assert "No longer finished: rent#0" in worse.stderr


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("goal = ", "cannot be read"),
        ('goal = "x"\n[check]', "checks nothing"),
        ('goal = "x"\n[check]\ncontain = [1]', "check.contain"),
        ('goal = "x"\nfiles = {"../x" = ""}\n[check]\ncontains = [1]', "inside the workspace"),
        ('goal = "x"\n[check]\nabsent = ["ref"]', "its output does not have"),
        ('goal = "x"\nfixtures = "gone"\n[check]\ncontains = [1]', "not a folder"),
    ],
)
def test_a_bad_task_file_is_named(folder, models, text, cause):
    fill(folder, {"bad.toml": text})
    done = onbelay("eval", folder, "-m", models[0])
    assert done.returncode == 2
    assert cause in done.stderr
    assert "bad.toml" in done.stderr


def test_a_real_model_runs_a_built_in_task_the_same_twice(tmp_path, small):
    command = ("eval", "-m", "smollm2-135m", "--only", "order-status", "--json", "--fresh")
    first, second = (json.loads(onbelay(*command).stdout)["cases"][0] for _ in range(2))
    assert first["tokens"] == second["tokens"] > 100
    assert first["setup"]["engine"].startswith("llama-cpp-python 0.")


def test_a_folder_in_the_layout_of_bfcl_is_scored(folder, tmp_path):
    parameters = {"type": "dict", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    case = {
        "id": "one",
        "question": [[{"role": "user", "content": "Is it wet in St Ives?"}]],
        "function": [{"name": "sky.look", "description": "Weather.", "parameters": parameters}],
    }
    truth = {"id": "one", "ground_truth": [{"sky.look": {"city": ["St. Ives"]}}]}
    fill(folder, {f"BFCL_v4_{name}.json": json.dumps(case) for name in ("multiple", "irrelevance")})
    fill(folder, {"possible_answer/BFCL_v4_multiple.json": json.dumps(truth)})
    model = script_file(tmp_path / "script", [call("sky.look", city="st ives")])
    cases = json.loads(onbelay("eval", "bfcl", folder, "-m", model, "--json").stdout)["cases"]
    failures = {case["group"]: case["failure"] for case in cases}
    assert failures == {"multiple": None, "irrelevance": "needless_call"}
