"""What the manual of a release shows is still there."""

import json
from pathlib import Path

import pytest

from tests.released.record import surface

RELEASES = sorted(Path(__file__).parent.glob("*/surface.json"))


@pytest.mark.parametrize("file", RELEASES, ids=lambda file: file.parent.name)
def test_names_arguments_flags_and_routes_stay(file):
    released, now = json.loads(file.read_text()), surface()
    for name, items in released["lists"].items():
        assert set(items) <= set(now["lists"][name]), name
    for name, before in released["calls"].items():
        after = now["calls"][name]
        assert after["positional"][: len(before["positional"])] == before["positional"], name
        assert set(before["named"]) <= set(after["named"]), name
        assert set(after["required"]) <= set(before["required"]), name
