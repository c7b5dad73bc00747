"""Pictures come from strangers. Only a small PNG of our own making is ever stored or served."""

import contextlib
import io
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from plimsoll.core.errors import PlimsollError

if TYPE_CHECKING:
    from PIL.Image import Image

PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_OTHER_SIGNATURES = re.compile(rb"\xff\xd8\xff|GIF8[79]a|RIFF....WEBP", re.DOTALL)
_MOST_PIXELS = 64_000_000


def is_picture(content: bytes) -> bool:
    return content.startswith(PNG_SIGNATURE) or bool(_OTHER_SIGNATURES.match(content))


def png_texts(content: bytes) -> dict[str, str]:
    """By keyword in lower case, also from the chunks that follow the image."""
    with _opened(content) as image:
        return {key.lower(): str(text) for key, text in getattr(image, "text", {}).items()}


def shrink(content: bytes, longest_side: int) -> bytes:
    """Upright, and without the card or a photo's place and time."""
    from PIL import ImageOps

    with _opened(content) as image:
        small = ImageOps.exif_transpose(image).convert("RGBA")
        small.thumbnail((longest_side, longest_side))
        small.info.clear()
        small.save(written := io.BytesIO(), "PNG")
    return written.getvalue()


@contextlib.contextmanager
def _opened(content: bytes) -> Iterator["Image"]:
    import PIL.Image

    too_large = PlimsollError(f"The picture has over {_MOST_PIXELS:,} pixels. Use a smaller one.")
    try:
        with PIL.Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP", "GIF")) as image:
            if image.width * image.height > _MOST_PIXELS:
                raise too_large
            yield image
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise PlimsollError("The picture is damaged, or is not a PNG, JPEG, WebP or GIF file.") from None
