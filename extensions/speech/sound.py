"""Sound files, by the FFmpeg libraries inside PyAV. For the workers only. Samples are 16-bit mono."""

import io
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from plimsoll.extension import Problem

LONGEST_MINUTES = 60
_MOST_BAD_PACKETS = 10  # in a row; each is a few hundredths of a second
_SPEECH_RATE = 24_000  # OpenAI's, which its clients assume for `pcm`
# The container and the codec of each of OpenAI's names.
FORMATS = {
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    "aac": ("adts", "aac"),
    "flac": ("flac", "flac"),
    "wav": ("wav", "pcm_s16le"),
    "pcm": ("s16le", "pcm_s16le"),
}
# FFmpeg also reads playlists, and would open the files and addresses in one.
_ONLY_THE_FILE = {
    "format_whitelist": "wav,w64,mp3,flac,ogg,matroska,webm,mov,mp4,aac,aiff,caf,mpeg",
    "protocol_whitelist": "none",
}


def decode(file: bytes, rate: int) -> NDArray[np.int16]:
    samples = bytearray()
    resampler = av.AudioResampler("s16", "mono", rate)

    def add(frame: object) -> None:
        for resampled in resampler.resample(frame):
            samples.extend(resampled.to_ndarray().tobytes())
        if len(samples) > 2 * rate * 60 * LONGEST_MINUTES:
            raise Problem(f"The recording is over {LONGEST_MINUTES} minutes long. Send it in parts.")

    try:
        with av.open(io.BytesIO(file), "r", options=_ONLY_THE_FILE, metadata_errors="replace") as container:
            for frame in _frames(container) if container.streams.audio else ():
                add(frame)
            add(None)
    except (av.FFmpegError, ValueError, OSError):
        raise Problem(
            "The recording is damaged, or is not a sound file. Send WAV, MP3, FLAC, Ogg, WebM, M4A or MP4."
        ) from None
    if not samples:
        raise Problem("The file has no sound in it. Record it again.")
    return np.frombuffer(samples, np.int16)


def _frames(container: Any) -> Iterator[object]:
    """MP3 files that were joined or padded have packets that are no sound, which players pass over too."""
    bad = 0
    for packet in container.demux(audio=0):
        try:
            yield from packet.decode()
            bad = 0
        except av.InvalidDataError:
            if (bad := bad + 1) > _MOST_BAD_PACKETS:
                raise


def encode(samples: NDArray[np.int16], rate: int, form: str) -> bytes:
    container_name, codec = FORMATS[form]
    samples = samples if len(samples) else np.zeros(rate // 10, np.int16)  # a file needs some
    file = io.BytesIO()
    with av.open(file, "w", container_name) as container:
        stream = container.add_stream(codec, _SPEECH_RATE, layout="mono")
        for start in range(0, len(samples), rate):
            frame = av.AudioFrame.from_ndarray(samples[None, start : start + rate], "s16", "mono")
            frame.sample_rate, frame.pts = rate, start
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return file.getvalue()
