import re
import subprocess
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
# Only this section: the others show how to start a server.
SECTION = PAGE[PAGE.index("## Examples") :].partition("\n## ")[0]
EXAMPLES = re.findall(r"```(sh|python)\n(.*?)```", SECTION, re.DOTALL)


@pytest.mark.parametrize(("language", "source"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_gets_its_answer(server, capfd, language, source):
    source = source.replace("http://127.0.0.1:5000", server.url)
    if language == "sh":
        subprocess.run(["sh", "-c", source], check=True)
    else:
        exec(source, {"__name__": __name__})
    assert "Paris" in capfd.readouterr().out
