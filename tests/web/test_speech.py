"""The speech extension with its default models, through the API and on the page. They share one server."""

import base64
import json
import re
from importlib.util import find_spec

import httpx
import openai
import pytest
from playwright.sync_api import expect

from tests.support.extensions import write_extension
from tests.support.server import serve
from tests.support.waiting import wait_for
from tests.web.driving import GREEDY, open_tab, press, replies, send, serious_violations

pytestmark = pytest.mark.skipif(
    not (find_spec("piper") and find_spec("transformers")), reason="needs ./start.sh --extensions speech"
)
SENTENCE = "Good morning. The weather is very nice today."
# It stands in for a model's reply, and halts in the middle of a sentence until the test lets it go on.
SCRIPTED = r"""
@hook
def write_reply(app, context):
    yield "<think>Private thought.</think>Ask **Dr. Lee** first."
    yield " Then run:\n\n```sh\nrm all. Now.\n```\n\nDone. And"
    while not (app.folder / context.input).exists():
        if context.stop.wait(0.05):
            return
    yield " so on."
"""
# The page records this sound in place of a microphone's, and counts the other sounds, which it hurries.
FAKE_DEVICES = """
const start = AudioBufferSourceNode.prototype.start;
window.playing = 0;
AudioBufferSourceNode.prototype.start = function () {
    window.playing++;
    this.addEventListener("ended", () => window.playing--);
    this.loop = Boolean(window.endless);
    if (!this.isMicrophone) this.playbackRate.value = 16;
    start.call(this);
};
navigator.mediaDevices.getUserMedia = async () => {
    const context = new AudioContext();
    const buffer = await context.decodeAudioData(await (await fetch(window.spoken)).arrayBuffer());
    const source = new AudioBufferSourceNode(context, { buffer });
    source.isMicrophone = true;
    const microphone = context.createMediaStreamDestination();
    source.connect(microphone);
    const hum = new ConstantSourceNode(context, { offset: 0 }); // a microphone sends silence too
    hum.connect(microphone);
    hum.start();
    window.speak = () => new Promise((resolve) => (source.start(), (source.onended = resolve)));
    return (window.microphone = microphone.stream);
};
"""
# Keeps what each timer would do, by its delay, so that a test need not wait for it.
NOTE_TIMERS = """() => {
    const set = setTimeout;
    window.timers = new Map();
    window.setTimeout = (act, delay, ...rest) => (timers.set(delay, act), set(act, delay, ...rest));
}"""


@pytest.fixture(scope="module")
def server(smollm_gguf, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    write_extension(data, "scripted", SCRIPTED)
    flags = ("--api", "--api-port", 0, "--api-key", "key", "--model", smollm_gguf, "--n-ctx", 512, *GREEDY)
    with serve(*flags, "--extensions", "speech", "scripted", data_dir=data) as server:
        server.data = data
        yield server


@pytest.fixture(scope="module")
def client(server):
    fresh = httpx.Limits(max_keepalive_connections=0)  # the server may close an idle one as it is reused
    with httpx.Client(trust_env=False, timeout=600, limits=fresh) as http:
        yield openai.OpenAI(
            base_url=f"{server.api_url}/v1", api_key="key", http_client=http, max_retries=0, timeout=600
        )


@pytest.fixture(scope="module")
def spoken(client):
    return client.audio.speech.create(model="tts-1", voice="alloy", input=SENTENCE)


def test_a_sentence_is_spoken_and_transcribed_back(client, spoken):
    assert (spoken.response.headers["content-type"], spoken.content[:3]) == ("audio/mpeg", b"ID3")
    heard = client.audio.transcriptions.create(
        model="whisper-1", file=("a.mp3", spoken.content), response_format="verbose_json"
    )
    assert "weather is very nice today" in heard.text.lower()
    assert heard.language == "english"
    assert 0 <= heard.segments[0].start < heard.segments[-1].end <= heard.duration + 0.01


def test_silence_has_no_words(client):
    silence = client.audio.speech.create(model="", voice="", input="…", response_format="wav").content
    assert client.audio.transcriptions.create(model="", file=silence, response_format="text").strip() == ""


def test_bad_requests_are_explained_and_the_routes_are_described(server, client, spoken):
    say, hear = client.audio.speech.create, client.audio.transcriptions.create
    for ask, arguments, words in [
        (say, {"voice": "", "input": " "}, "It is empty"),
        (say, {"voice": "", "input": "a" * 4097}, "at most 4096"),
        (say, {"voice": "", "input": "a", "response_format": "midi"}, "response_format.*'mp3'"),
        (hear, {"file": b"no sound"}, "not a sound file"),
        (hear, {"file": spoken.content, "language": "Elvish"}, "no language"),
        (hear, {"file": spoken.content, "timestamp_granularities": ["word"]}, "Only segments"),
    ]:
        with pytest.raises(openai.BadRequestError, match=words):
            ask(model="any", **arguments)
    with pytest.raises(openai.APIStatusError, match="larger than the limit"):
        hear(model="any", file=bytes(33 * 2**20))
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").audio.speech.create(model="", voice="", input="a")
    described = httpx.get(f"{server.api_url}/openapi.json", trust_env=False, timeout=600).json()
    assert {"/v1/audio/speech", "/v1/audio/transcriptions"} <= described["paths"].keys()
    # The page has no key, so it must not serve the API's routes.
    on_the_page = httpx.post(f"{server.url}/extensions/speech/v1/audio/speech", trust_env=False, timeout=600)
    assert on_the_page.status_code == 404


def open_with_microphone(page, server, spoken):
    page.add_init_script(FAKE_DEVICES)
    page.goto(server.url)
    page.evaluate(
        "sound => window.spoken = sound", f"data:;base64,{base64.b64encode(spoken.content).decode()}"
    )


def test_a_dictation_ends_after_fifteen_minutes_and_is_written_down(server, page, spoken):
    open_with_microphone(page, server, spoken)
    page.evaluate(NOTE_TIMERS)
    press(page, "Dictate")
    expect(page.get_by_text("Listening…")).to_be_visible()
    page.evaluate("speak()")
    assert page.evaluate("microphone.active") is True
    page.evaluate("timers.get(15 * 60 * 1000)()")
    expect(page.locator("#message textarea")).to_have_value(re.compile("weather"))
    assert page.evaluate("microphone.active") is False


def test_dictation_and_reading_aloud(server, page, spoken):
    said = []
    page.on(
        "request", lambda request: request.url.endswith("/say") and said.append(json.loads(request.post_data))
    )
    open_with_microphone(page, server, spoken)
    box = page.locator("#message textarea")
    box.fill("Typed:")
    press(page, "Dictate")
    expect(page.get_by_text("Listening…")).to_be_visible()
    assert serious_violations(page, "#composer") == []
    page.evaluate("speak()")
    press(page, "Done")
    expect(box).not_to_have_value("Typed:")
    assert box.input_value().startswith("Typed: ") and "weather" in box.input_value()
    assert page.evaluate("microphone.active") is False

    def has_said(count):
        wait_for(lambda: page.evaluate("true") and len(said) >= count, "the sentences")
        return said

    send(page, "first")
    assert has_said(3) == ["Ask Dr. Lee first.", "Then run:", "Done."]
    expect(replies(page, "streaming")).to_have_count(1)
    (server.data / "extension-data/scripted/first").touch()
    assert has_said(4)[3:] == ["And so on."]
    expect(page.get_by_text("Reading aloud")).to_be_hidden()

    page.evaluate("window.endless = true")
    press(page, "Read aloud")
    page.wait_for_function("playing === 1")
    assert has_said(6)[4:] == said[:2]
    send(page, "second")  # which cuts that voice short, and begins another
    assert has_said(8)[6:] == said[:2]
    page.wait_for_function("playing === 1")
    page.click("#stop")
    page.wait_for_function("playing === 0")
    press(page, "Read replies aloud")
    send(page, "first")
    expect(replies(page).nth(2).get_by_role("button", name="Read aloud")).to_be_attached()
    assert len(said) == 8

    page.click("#memory")
    expect(page.get_by_text("3 models")).to_be_visible()
    page.keyboard.press("Escape")
    open_tab(page, "Extensions")
    page.get_by_role("checkbox", name="speech").click()
    expect(page.locator(".speech-tool, .speech-status")).to_have_count(0)
