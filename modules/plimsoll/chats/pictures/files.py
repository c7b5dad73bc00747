"""Telling a picture from a document, and making a picture small for the page."""

import io
import re

from PIL import Image

from plimsoll.core.picture import Picture

_ENDINGS = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif", ".heic", ".heif")
_SIGNATURES = re.compile(
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|....ftyp(avi[fs]|hei[cxms]|mif1)",
    re.DOTALL,
)
_THUMBNAIL_SIDE = 640


def is_meant_as_a_picture(name: str, data: bytes) -> bool:
    return name.lower().endswith(_ENDINGS) or bool(_SIGNATURES.match(data))


def thumbnail(picture: Picture) -> Picture:
    if max(picture.width, picture.height) <= _THUMBNAIL_SIDE:
        return picture
    with Image.open(io.BytesIO(picture.data)) as image:
        image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
        image.save(saved := io.BytesIO(), "JPEG", quality=88)
        return Picture(saved.getvalue(), "image/jpeg", *image.size)
