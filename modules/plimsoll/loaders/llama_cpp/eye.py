"""A vision projector, through llama.cpp's mtmd."""

import ctypes
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llama_cpp
from llama_cpp import mtmd_cpp as mtmd

from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.loaders.llama_cpp.library import Library
from plimsoll.loaders.sight import Block, Layout, Size, image_seen
from plimsoll.options.load import LoadOptions

# Given a sequence, a number of cells and of positions, and what decodes them from a position on.
Append = Callable[[int, int, int, Callable[[int], int]], None]


class Projector:
    def __init__(
        self, library: Library, context: Any, path: Path, options: LoadOptions, append: Append
    ) -> None:
        parameters = mtmd.mtmd_context_params_default()
        parameters.use_gpu = bool(options.n_gpu_layers)
        parameters.n_threads = options.threads
        parameters.print_timings = parameters.warmup = False
        library.listen_to(mtmd.mtmd_helper_log_set)
        self._mtmd = mtmd.mtmd_init_from_file(
            os.fsencode(path), llama_cpp.llama_get_model(context), parameters
        )
        if not self._mtmd:
            raise library.failure(
                f"could not use the vision projector {path.name}",
                "Name the one that was made for this model with --mmproj.",
            )
        if not mtmd.mtmd_support_vision(self._mtmd):
            mtmd.mtmd_free(self._mtmd)
            raise PlimsollError(f"{path.name} is a projector for sound, not for pictures.")
        self._library = library
        self._context = context
        self._n_batch = options.n_batch
        self._append = append
        self._cut: tuple[str, Any] | None = None  # the chunks of the picture that is being read

    def lay_out(self, size: Size) -> Layout:
        chunks = self._chunks(size, None)
        try:
            return tuple(part for chunk in _each(chunks) for part in self._parts(chunk))
        finally:
            mtmd.mtmd_input_chunks_free(chunks)

    def read(self, seq: int, picture: Picture, block: int) -> None:
        if not self._cut or self._cut[0] != picture.digest:
            self._forget()
            image = image_seen(picture)
            self._cut = (picture.digest, self._chunks(image.size, image.tobytes()))
        blocks = [chunk for chunk in _each(self._cut[1]) if not _is_text(chunk)]
        chunk = blocks[block]
        self._library.listen()
        if mtmd.mtmd_encode_chunk(self._mtmd, chunk):
            raise self._library.failure(
                "could not look at a picture", "If memory is short, send a smaller one."
            )

        def decode(position: int) -> int:
            embeddings, after = mtmd.mtmd_get_output_embd(self._mtmd), llama_cpp.llama_pos()
            no_callback = mtmd.mtmd_helper_post_decode_callback()
            arguments = (embeddings, position, seq, self._n_batch, ctypes.pointer(after), no_callback, None)
            return int(mtmd.mtmd_helper_decode_image_chunk(self._mtmd, self._context, chunk, *arguments))

        cells, positions = mtmd.mtmd_input_chunk_get_n_tokens(chunk), mtmd.mtmd_input_chunk_get_n_pos(chunk)
        self._append(seq, cells, positions, decode)
        if block == len(blocks) - 1:
            self._forget()

    def _forget(self) -> None:
        if self._cut:
            mtmd.mtmd_input_chunks_free(self._cut[1])
        self._cut = None

    def _chunks(self, size: Size, pixels: bytes | None) -> Any:
        """Without pixels they can only be counted."""
        data = ctypes.cast(pixels, ctypes.POINTER(ctypes.c_uint8))  # type: ignore[arg-type]
        bitmaps = (ctypes.c_void_p * 1)(mtmd.mtmd_bitmap_init(*size, data))
        marker, chunks = mtmd.mtmd_default_marker(), mtmd.mtmd_input_chunks_init()
        text = mtmd.mtmd_input_text(marker, len(marker), False, True)
        self._library.listen()
        status = mtmd.mtmd_tokenize(self._mtmd, chunks, ctypes.pointer(text), bitmaps, 1)
        mtmd.mtmd_bitmap_free(bitmaps[0])
        if status:
            mtmd.mtmd_input_chunks_free(chunks)
            what = f"could not take a picture of {size[0]} by {size[1]} pixels"
            raise self._library.failure(what, "Send it in a more usual size.")
        return chunks

    def _parts(self, chunk: Any) -> list[int | Block]:
        if _is_text(chunk):
            count = ctypes.c_size_t()
            tokens = mtmd.mtmd_input_chunk_get_tokens_text(chunk, ctypes.pointer(count))
            return list(tokens[: count.value])
        cells = mtmd.mtmd_input_chunk_get_n_tokens(chunk)
        # mtmd would split it without a word, and the halves would not see each other.
        if cells > self._n_batch and mtmd.mtmd_decode_use_non_causal(self._mtmd, chunk):
            raise PlimsollError(
                f"This model must read the picture's {cells:,} tokens in one step. "
                f"Load it with a batch size (--n-batch) of at least that, not {self._n_batch:,}."
            )
        return [Block(cells)]


def _each(chunks: Any) -> list[Any]:
    return [mtmd.mtmd_input_chunks_get(chunks, at) for at in range(mtmd.mtmd_input_chunks_size(chunks))]


def _is_text(chunk: Any) -> bool:
    return bool(mtmd.mtmd_input_chunk_get_type(chunk) == mtmd.MTMD_INPUT_CHUNK_TYPE_TEXT)
