import json
import shutil
from contextlib import closing

import pytest

from plimsoll.app import App
from plimsoll.chats.schema import MIGRATIONS
from tests.stability.write_data_folder import KEPT, contents


def only_keys_of(earlier, now):
    """A later version may add fields."""
    if isinstance(earlier, dict) and isinstance(now, dict):
        return {key: only_keys_of(earlier[key], now[key]) for key in earlier if key in now}
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        return list(map(only_keys_of, earlier, now))
    return now


def test_one_of_the_present_format_is_kept():
    assert (KEPT / f"format-{len(MIGRATIONS)}").is_dir(), "See tests/stability/write_data_folder.py."


@pytest.mark.parametrize("expected", sorted(KEPT.glob("*.json")), ids=lambda path: path.stem)
def test_an_earlier_version_s_data_folder_opens_whole(expected, folders):
    shutil.copytree(expected.with_suffix(""), folders.data)
    earlier = json.loads(expected.read_text())
    with closing(App(folders)) as app:
        assert only_keys_of(earlier, json.loads(json.dumps(contents(app)))) == earlier
        assert not app.settings.problem and app.chats.search("reef")
