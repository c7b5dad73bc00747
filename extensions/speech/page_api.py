"""What the scripts in page/ ask for."""

from typing import Annotated

from fastapi import APIRouter, Body, Request, Response, UploadFile

from .client import still_waiting
from .downloads import Downloads
from .listening import Listener, Wishes
from .speaking import LONGEST_TEXT, Speaker


def add_routes(router: APIRouter, listener: Listener, speaker: Speaker, downloads: Downloads) -> None:
    @router.get("/downloads")
    async def progress() -> dict[str, str]:
        return downloads.progress()

    @router.post("/warm-up")
    def warm_up(request: Request) -> None:
        listener.warm_up(still_waiting(request))

    @router.post("/transcribe")
    def transcribe(request: Request, recording: UploadFile) -> str:
        wishes = Wishes(language=listener.usual_language)
        return listener.transcribe(recording.file.read(), wishes, still_waiting(request)).text

    @router.post("/say")
    def say(request: Request, text: Annotated[str, Body(min_length=1, max_length=LONGEST_TEXT)]) -> Response:
        return Response(speaker.speak(text, "wav", still_waiting(request)), media_type="audio/wav")
