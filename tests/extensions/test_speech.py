"""The speech extension without its models. tests/web/test_speech.py speaks and listens."""

import importlib
import importlib.metadata
import io
import threading
import wave
from concurrent.futures import ThreadPoolExecutor

import huggingface_hub
import numpy as np
import pytest
from fastapi.testclient import TestClient

from plimsoll.access.rules import Access
from plimsoll.api.site import build_api
from plimsoll.core.extension_code import import_from
from plimsoll.core.folders import Folders
from plimsoll.extension import Problem
from plimsoll.web.live.extensions import ExtensionListing
from plimsoll.web.site import build_site

pytest.importorskip("av", reason="needs ./start.sh --extensions speech")
FOLDER = Folders.locate().bundled_extensions / "speech"
downloads, listening, sound, speaking, subtitles = (
    import_from(FOLDER, name) for name in ("downloads", "listening", "sound", "speaking", "subtitles")
)
TONE = (np.sin(np.arange(44_100) * 2 * np.pi * 440 / 22_050) * 9000).astype(np.int16)  # two seconds


def pitch_and_length(samples, rate):
    return np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples), len(samples) / rate


@pytest.mark.parametrize("form", sound.FORMATS)
def test_each_format_keeps_pitch_and_length(form):
    file = sound.encode(TONE, 22_050, form)
    samples = np.frombuffer(file, "<i2") if form == "pcm" else sound.decode(file, 24_000)
    assert pitch_and_length(samples, 24_000) == (pytest.approx(440, abs=2), pytest.approx(2, abs=0.1))


def wav(samples, rate, channels=1):
    with wave.open(file := io.BytesIO(), "w") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


def test_stereo_is_mixed_down():
    samples = sound.decode(wav(TONE.repeat(2), 22_050, channels=2), 16_000)
    assert pitch_and_length(samples, 16_000) == pytest.approx((440, 2), rel=0.01)


def test_joined_and_padded_mp3_files_are_read_whole():
    file = sound.encode(TONE, 22_050, "mp3")
    assert len(sound.decode(file + file + bytes(2000), 16_000)) / 16_000 == pytest.approx(4, abs=0.2)


def test_what_is_no_recording_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(wav(TONE, 22_050))
    for file in (b"", b"RIFF", b"words " * 500, b"ffconcat version 1.0\nfile private.wav\n"):
        with pytest.raises(Problem, match="not a sound file"):
            sound.decode(file, 16_000)
    with pytest.raises(Problem, match="no sound in it"):
        sound.decode(wav(TONE[:0], 22_050), 16_000)
    with pytest.raises(Problem, match="over 60 minutes"):
        sound.decode(wav(TONE, 10), 10)


def test_a_long_recording_is_cut_in_its_pauses():
    rate = listening.RATE
    samples = np.resize(TONE, 70 * rate)
    for second in (25, 51):
        samples[second * rate : second * rate + rate // 2] = 0
    starts, ends = zip(*listening.windows(samples), strict=True)
    assert [end // rate for end in ends] == [25, 51, 70]
    assert starts == (0, *ends[:-1])


def test_a_long_text_is_cut_between_sentences_and_loses_nothing():
    assert list(speaking.pieces("One. Two!\nThree four five. Six", 17)) == [
        "One. Two!",
        "Three four five.",
        "Six",
    ]
    assert "".join(speaking.pieces("字" * 99, 40)) == "字" * 99


def test_subtitles():
    segments = [listening.Segment(0, 1.5, " A <b>\n\nword"), listening.Segment(3599.9996, 3661.25, " Two")]
    assert subtitles.as_srt(segments).endswith("word\n\n2\n01:00:00,000 --> 01:01:01,250\nTwo\n\n")
    assert subtitles.as_vtt(segments).startswith(
        "WEBVTT\n\n00:00:00.000 --> 00:00:01.500\nA &lt;b&gt; word\n"
    )


def test_requests_wait_for_one_download_and_a_failed_one_is_tried_again(tmp_path, monkeypatch):
    asked, notices, arrived = [], [], threading.Event()

    def fetch(repository, name, **_):
        asked.append(name)
        if len(asked) == 1:
            raise ConnectionError("No route")
        arrived.wait()
        (tmp_path / name).touch()
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fetch)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", False)
    files, fetcher = (
        downloads.Files("a voice", "nobody/voices", ("voice",)),
        downloads.Downloads(notices.append, notices.remove),
    )
    with pytest.raises(Problem, match=r"Could not download a voice\. No route\. Check the connection"):
        fetcher.folder(files, lambda: None)
    both_wait = threading.Barrier(2, arrived.set)
    with ThreadPoolExecutor(2) as pool:
        waits = [
            pool.submit(fetcher.folder, files, lambda: arrived.is_set() or both_wait.wait()) for _ in "ab"
        ]
    assert ([each.result() for each in waits], len(asked)) == ([tmp_path] * 2, 2)
    assert notices[-1] == "Downloaded a voice." and not any("Could not" in each for each in notices)


def test_while_it_is_off_the_routes_say_how_to_switch_it_on(app):
    http = TestClient(build_api(app, lambda: True, Access()), base_url="http://127.0.0.1")
    for route in ("speech", "transcriptions"):
        answer = http.post(f"/v1/audio/{route}")
        assert (answer.status_code, answer.json()["error"]["code"]) == (404, "extension_off")
        assert "--extensions speech" in answer.json()["error"]["message"]


def test_without_its_packages_it_says_what_to_run(app, monkeypatch):
    def absent(name):
        raise importlib.metadata.PackageNotFoundError(name)

    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name, *rest: None if name == "piper" else find(name, *rest)
    )
    monkeypatch.setattr(importlib.metadata, "version", absent)
    advice = "It needs av, piper-tts. To install that, start once with: ./start.sh --extensions speech"
    assert advice in [each["needs"] for each in ExtensionListing(app.extensions).read()["list"]]
    app.extensions.switch("speech", True)
    assert app.extensions.named("speech").problem.endswith(advice)


def test_the_routes_for_its_script_are_behind_the_pages_login(app):
    site = build_site(app, lambda: True, Access(logins=(("me", "secret"),)))
    http = TestClient(site, base_url="http://127.0.0.1")
    assert http.get("/extensions/speech/downloads").status_code == 401
    http.post("/login", data={"username": "me", "password": "secret"})
    assert "is not on" in http.get("/extensions/speech/downloads").text
