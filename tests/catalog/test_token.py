import pytest

from plimsoll.core.errors import PlimsollError
from plimsoll.core.work import Work
from tests.catalog.builders import gguf, write
from tests.catalog.mock_hub import MockHub


@pytest.fixture(autouse=True)
def gated(quick_hub):
    quick_hub.repositories["o/r"] = {"m-Q4_K_M.gguf": gguf()}
    quick_hub.gated.add("o/r")


def test_a_token_is_kept_in_one_private_file_until_it_is_forgotten(runtime, tmp_path):
    def holders():
        return [path for path in tmp_path.rglob("*") if path.is_file() and b"hf_friend" in path.read_bytes()]

    assert runtime.hub.token_source() is None
    assert runtime.hub.set_token(" hf_friend\n") == "friend"
    assert runtime.hub.token_source() is not None
    assert [path.stat().st_mode & 0o777 for path in holders()] == [0o600]
    runtime.hub.forget_token()
    assert (runtime.hub.token_source(), holders()) == (None, [])
    with pytest.raises(PlimsollError, match="is gated"):
        runtime.catalog.download("o/r", Work())


def test_it_opens_the_gate_and_does_not_follow_a_redirect(runtime, hub, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_stale")
    runtime.hub.set_token("hf_friend")
    with MockHub() as files:
        files.repositories, hub.file_host = hub.repositories, files.url
        runtime.hub.offers("o/r")
        assert runtime.catalog.download("o/r", Work()).problem is None
    assert set(hub.authorizations) == {"Bearer hf_friend"}
    assert files.authorizations == [None, None]


@pytest.mark.parametrize("text", ["hf_secret", "hf_secret\r\nX-Other: 1", "hf_secreté", ""])
def test_a_bad_token_is_not_shown_and_replaces_nothing(runtime, text):
    runtime.hub.set_token("hf_friend")
    with pytest.raises(PlimsollError, match="/settings/tokens") as refusal:
        runtime.hub.set_token(text)
    assert "secret" not in str(refusal.value)
    assert runtime.catalog.token.read() == "hf_friend"


def test_a_token_in_the_environment_that_cannot_be_sent_is_not_shown(runtime, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_secret\vx")
    with pytest.raises(PlimsollError, match="cannot be sent") as refusal:
        runtime.hub.offers("o/r")
    assert "secret" not in str(refusal.value)


def test_the_token_of_other_programs_is_used_and_left_alone(runtime, home):
    theirs = write(home / ".cache/huggingface/token", b"hf_friend")
    runtime.hub.forget_token()
    assert (runtime.hub.token_source(), theirs.read_text()) == ("hf auth login", "hf_friend")
    assert runtime.catalog.download("o/r", Work()).problem is None
