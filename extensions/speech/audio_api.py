"""OpenAI's two audio routes."""

import json
import math
from typing import Annotated, Literal

from fastapi import APIRouter, Form, Request, Response, UploadFile
from fastapi.responses import JSONResponse, PlainTextResponse
from pydantic import BaseModel, Field

from plimsoll.extension import Problem

from .client import still_waiting
from .limits import FASTEST, SLOWEST
from .listening import Listener, Transcript, Wishes
from .speaking import LONGEST_TEXT, Speaker
from .subtitles import as_srt, as_vtt

_MEDIA_TYPES = {
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "pcm": "audio/pcm",
}
_TIMED = ("verbose_json", "srt", "vtt")


class SpeechRequest(BaseModel):
    input: str = Field(max_length=LONGEST_TEXT, examples=["The tide is coming in."])
    voice: str | dict[str, str] | None = Field(
        None, description="A Piper voice. Any other means the default."
    )
    response_format: Literal["mp3", "opus", "aac", "flac", "wav", "pcm"] | None = "mp3"
    speed: float | None = Field(None, ge=SLOWEST, le=FASTEST)
    stream_format: Literal["audio"] | None = None


def add_routes(router: APIRouter, listener: Listener, speaker: Speaker) -> None:
    @router.post(
        "/v1/audio/speech",
        tags=["Speech"],
        summary="Say a text",
        response_class=Response,
        responses={200: {"content": {kind: {} for kind in _MEDIA_TYPES.values()}}},
    )
    def speech(request: Request, body: SpeechRequest) -> Response:
        if not body.input.strip():
            raise Problem("input: It is empty. Give the text that is to be said.")
        voice = body.voice.get("id") if isinstance(body.voice, dict) else body.voice
        form = body.response_format or "mp3"
        sound = speaker.speak(body.input, form, still_waiting(request), voice or "", body.speed)
        return Response(sound, media_type=_MEDIA_TYPES[form])

    @router.post("/v1/audio/transcriptions", tags=["Speech"], summary="Write down what a recording says")
    def transcription(
        request: Request,
        file: UploadFile,
        model: Annotated[
            str, Form(description="whisper-tiny, -base or -small. Any other means the default.")
        ] = "",
        language: Annotated[str, Form()] = "",
        prompt: Annotated[str, Form()] = "",
        temperature: Annotated[float, Form(ge=0, le=1)] = 0,
        response_format: Annotated[Literal["json", "text", "verbose_json", "srt", "vtt"], Form()] = "json",
        granularities: Annotated[list[str] | None, Form(alias="timestamp_granularities[]")] = None,
        stream: Annotated[bool, Form()] = False,
    ) -> Response:
        if set(granularities or ()) - {"segment"}:
            raise Problem(
                "timestamp_granularities: Only segments are timed. Ask for segment, or leave it out."
            )
        wishes = Wishes(model, language, prompt, round(temperature, 2), timed=response_format in _TIMED)
        transcript = listener.transcribe(file.file.read(), wishes, still_waiting(request))
        return _as_events(transcript) if stream else _written(transcript, response_format)


def _written(transcript: Transcript, form: str) -> Response:
    usage = {"type": "duration", "seconds": math.ceil(transcript.seconds)}
    answer = {"text": transcript.text, "usage": usage}
    match form:
        case "text":
            return PlainTextResponse(f"{transcript.text}\n")
        case "srt":
            return PlainTextResponse(as_srt(transcript.segments))
        case "vtt":
            return PlainTextResponse(as_vtt(transcript.segments))
        case "verbose_json":
            segments = [
                {"id": number, "start": round(each.start, 2), "end": round(each.end, 2), "text": each.text}
                for number, each in enumerate(transcript.segments)
            ]
            facts = {"task": "transcribe", "language": transcript.language, "duration": transcript.seconds}
            return JSONResponse(answer | facts | {"segments": segments})
    return JSONResponse(answer)


def _as_events(transcript: Transcript) -> Response:
    events = [
        {"type": "transcript.text.delta", "delta": transcript.text},
        {"type": "transcript.text.done", "text": transcript.text},
    ]
    return Response(
        "".join(f"data: {json.dumps(each)}\n\n" for each in events), media_type="text/event-stream"
    )
