import ast
import re
from pathlib import Path

TESTS = Path(__file__).parent


def functions_in(path):
    nodes = ast.parse(path.read_text(encoding="utf-8")).body if path.is_file() else []
    return {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


def test_every_test_that_is_credited_exists():
    text = (TESTS / "hazards.md").read_text(encoding="utf-8")
    credited = re.findall(r"`([\w/]+\.py)::(test_\w+)`", text)
    assert 0 < len(credited) == text.count("::")
    defined = {path: functions_in(TESTS / path) for path in dict(credited)}
    assert [f"{path}::{name}" for path, name in credited if name not in defined[path]] == []
