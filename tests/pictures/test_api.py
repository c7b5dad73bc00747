"""Through the real clients: SmolVLM for sense, and a tiny model for each protocol's forms."""

import base64

import anthropic
import openai
import pytest
from PIL import Image

from tests.support.pictures import noise, saved, sign
from tests.support.server import serve

PICTURE = noise(1)
BLOCK = {
    "type": "image",
    "source": {"type": "base64", "media_type": "image/png", "data": base64.b64encode(PICTURE.data).decode()},
}


@pytest.fixture(scope="module")
def server(tiny, tiny_seeing, smolvlm_folder, smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (data / "models").mkdir()
    named = {"tiny": tiny_seeing, "blind.gguf": smollm_gguf, "folder": smolvlm_folder}
    for name, path in (
        named | {"converted": tiny.gguf_with_projector(smolvlm_folder, "Q8_0").parent}
    ).items():
        (data / "models" / name).symlink_to(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        with serve("--nowebui", "--api-port", 0, "--temperature", 0, data_dir=data) as server:
            yield server
            assert "Traceback" not in server.log(), server.log()


@pytest.fixture
def client(server):
    with openai.OpenAI(base_url=f"{server.url}/v1", api_key="none", max_retries=0) as client:
        yield client


@pytest.fixture
def claude(server):
    with anthropic.Anthropic(base_url=server.url, api_key="none", max_retries=0) as client:
        yield client


def ask(client, model, url, question="What word is written?"):
    content = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": question}]
    messages = [{"role": "user", "content": content}]
    return client.chat.completions.create(model=model, messages=messages, max_tokens=8)


@pytest.mark.parametrize("model", ["folder", "converted/it.gguf"])
def test_smolvlm_reads_a_transparent_webp_that_was_stored_on_its_side(client, model):
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = saved(sign("HARBOUR").transpose(Image.Transpose.ROTATE_90), "WEBP", exif=exif)
    url = f"data:image/webp;base64,{base64.b64encode(stored).decode()}"
    assert "harbour" in ask(client, model, url).choices[0].message.content.lower()
    usage = ask(client, model, url, "Is it a photograph?").usage
    assert usage.prompt_tokens_details.cached_tokens > 5 * 64


def test_the_three_protocols_give_one_prompt(client, claude):
    first = ask(client, "tiny", PICTURE.data_url, "What?")
    said = [{"role": "user", "content": [BLOCK, {"type": "text", "text": "What?"}]}]
    second = claude.messages.create(model="tiny", messages=said, max_tokens=8)
    parts = [{"type": "input_image", "image_url": PICTURE.data_url}, {"type": "input_text", "text": "What?"}]
    third = client.responses.create(
        model="tiny", input=[{"role": "user", "content": parts}], max_output_tokens=8
    )
    assert first.choices[0].message.content == second.content[0].text == third.output_text
    assert claude.messages.count_tokens(model="tiny", messages=said).input_tokens == first.usage.prompt_tokens
    assert ask(client, "tiny", noise(2).data_url, "What?").choices[0].message.content != third.output_text


def test_a_model_that_cannot_see_refuses_and_a_bad_picture_is_named(client):
    with pytest.raises(openai.BadRequestError, match="cannot see pictures"):
        ask(client, "blind.gguf", PICTURE.data_url)
    with pytest.raises(openai.BadRequestError, match=r"Picture 1 .* is no picture"):
        ask(client, "tiny", "data:image/png;base64,AAAA")


def test_a_function_s_screenshot_is_shown_to_a_model_that_sees_and_left_out_for_another(claude):
    def count(model, result):
        messages = [
            {"role": "user", "content": "Look."},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "shot", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": result}]},
        ]
        return claude.messages.count_tokens(model=model, messages=messages).input_tokens

    assert count("tiny", [BLOCK]) - count("tiny", "") > 5 * 16
    assert count("blind.gguf", [BLOCK]) == count("blind.gguf", [{"type": "image"}])
