"""From the bytes of an image file to a Picture."""

import base64
import binascii
import io
import re
import warnings

from PIL import Image, ImageFile, ImageOps, JpegImagePlugin, UnidentifiedImageError

from plimsoll.core.errors import BadInput
from plimsoll.core.picture import Picture

LARGEST_FILE_BYTES = 100_000_000
MOST_PIXELS = 64_000_000
# Cameras write baseline JPEG, which alone is scaled down as it is decoded. Phones go up to 200 megapixels.
MOST_CAMERA_PIXELS = 210_000_000
LONGEST_SIDE = 2048  # no model that we run looks closer
# Pillow knows dozens more, among them PostScript, for which it starts a program.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_CURE = "Save it as PNG, JPEG or WebP."
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_DATA_URL = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


def read_picture(data: bytes, name: str = "The picture") -> Picture:
    """Raises BadInput. Nothing of the file but its pixels is kept: no place, date or camera."""
    if len(data) > LARGEST_FILE_BYTES:
        raise BadInput(f"{name} is larger than {LARGEST_FILE_BYTES // 10**6} MB. Send a smaller copy.")
    most_pixels = MOST_PIXELS
    try:
        with warnings.catch_warnings(action="ignore"), _opened(data) as file:
            if file.format == "JPEG" and not file.info.get("progressive"):
                most_pixels = MOST_CAMERA_PIXELS
            if file.width * file.height > most_pixels:
                raise Image.DecompressionBombError
            is_photograph = file.format in ("JPEG", "AVIF")
            width, height = (max(side * LONGEST_SIDE // max(file.size), 1) for side in file.size)
            file.draft("RGB", (width, height))
            image = _opaque(ImageOps.exif_transpose(file))
    except Image.DecompressionBombError:
        raise BadInput(f"{name} has more than {most_pixels:,} pixels. Send a smaller copy.") from None
    except UnidentifiedImageError:
        raise BadInput(f"{name} {_what_it_is(data)}. {_CURE}") from None
    except Exception as error:  # decoders raise many kinds
        raise BadInput(f"{name} is damaged or cut off ({error}). {_CURE}") from None
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    image.info = {}
    saved = io.BytesIO()
    if is_photograph:
        image.save(saved, "JPEG", quality=95, subsampling=0)
    else:
        image.save(saved, "PNG", compress_level=3)
    return Picture(saved.getvalue(), "image/jpeg" if is_photograph else "image/png", *image.size)


def read_data_url(url: str, name: str = "The picture") -> Picture:
    """Raises BadInput."""
    if not (start := _DATA_URL.match(url)):
        raise BadInput(
            f"{name} must come as a data: URL in base64, such as data:image/png;base64,iVBOR... "
            "Plimsoll fetches no address or file."
        )
    encoded = "".join(url[start.end() :].split()).rstrip("=")
    try:
        data = base64.b64decode(encoded + "=" * (-len(encoded) % 4), altchars="-_", validate=True)
    except (binascii.Error, ValueError):
        raise BadInput(f"{name} is not valid base64. Encode the whole file again.") from None
    return read_picture(data, name)


def _opened(data: bytes) -> ImageFile.ImageFile:
    if data.startswith(b"\xff\xd8\xff"):  # `Image.open` has a lower limit, which only a global can raise
        return JpegImagePlugin.JpegImageFile(io.BytesIO(data))
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _opaque(image: Image.Image) -> Image.Image:
    """On white, as a page shows it. Under transparent pixels there is usually black, like the ink."""
    if image.mode.startswith("I"):  # 16-bit grey, which a plain conversion clips
        image = image.convert("I").point(lambda value: value / 257).convert("L")
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    ground = Image.new("RGB", image.size, "white")
    ground.paste(layer, mask=layer)
    return ground


def _what_it_is(data: bytes) -> str:
    if data[4:8] == b"ftyp" and data[8:12] in _HEIF_BRANDS:
        return "is a HEIC picture, which Plimsoll cannot read"
    if b"<svg" in data[:2000]:
        return "is an SVG drawing, which Plimsoll cannot read"
    return "is no picture that Plimsoll can read" if data else "is empty"
