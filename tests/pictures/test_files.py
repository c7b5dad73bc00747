import base64
import io
import struct
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from plimsoll.core.errors import BadInput
from plimsoll.core.picture_files import LARGEST_FILE_BYTES, read_data_url, read_picture
from tests.support.pictures import saved

RED, BLUE, WHITE = (255, 0, 0), (0, 0, 255), (255, 255, 255)


def flag():
    image = Image.new("RGB", (64, 32), RED)
    image.paste(BLUE, (32, 0, 64, 32))
    return image


def opened(picture):
    image = Image.open(io.BytesIO(picture.data))
    assert (image.mode, image.size) == ("RGB", (picture.width, picture.height))
    return image


def near(colour):
    return pytest.approx(colour, abs=12)


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_each_usual_format_is_read(kind):
    image = opened(read_picture(saved(flag(), kind)))
    assert (image.getpixel((5, 5)), image.getpixel((60, 5))) == (near(RED), near(BLUE))


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "PNG"])
def test_a_photograph_is_turned_upright_and_loses_its_camera_s_notes(kind):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "Secret camera"
    picture = read_picture(saved(flag(), kind, exif=exif))
    image = opened(picture)
    assert image.size == (32, 64) and image.getpixel((5, 5)) == near(RED)
    assert b"Secret" not in picture.data and not image.getexif()


@pytest.mark.parametrize(("mode", "options"), [("RGBA", {}), ("LA", {}), ("P", {"transparency": 0})])
def test_what_is_transparent_becomes_white(mode, options):
    assert opened(read_picture(saved(Image.new(mode, (8, 8)), **options))).getpixel((0, 0)) == WHITE


def test_print_colours_and_sixteen_bit_grey_keep_their_tones():
    assert opened(read_picture(saved(flag().convert("CMYK"), "JPEG"))).getpixel((5, 5)) == near(RED)
    assert opened(read_picture(saved(Image.new("I;16", (8, 8), 128 * 257)))).getpixel((0, 0)) == (128,) * 3


def test_a_large_one_is_scaled_down_and_a_thin_one_keeps_a_row():
    assert opened(read_picture(saved(Image.new("RGB", (4096, 3072)), "JPEG"))).size == (2048, 1536)
    assert opened(read_picture(saved(Image.new("RGB", (9000, 1))))).size == (2048, 1)


def photograph_claiming(width, height, progressive=False):
    """The decoder makes up the rest in grey."""
    data = saved(flag(), "JPEG", progressive=progressive)
    at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


@pytest.mark.parametrize("size", [(9248, 6936), (16_320, 12_240), (40_000, 3000)])
def test_a_phone_s_largest_photographs_are_read_without_being_decoded_at_full_size(size, monkeypatch):
    decoded, turn = [], ImageOps.exif_transpose
    monkeypatch.setattr(ImageOps, "exif_transpose", lambda image: decoded.append(image.size) or turn(image))
    assert read_picture(photograph_claiming(*size)).width == 2048
    assert decoded[0][0] <= size[0] / 4


def claiming(width, height):
    data = saved(flag())
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "is empty"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "HEIC"),
        (b'<?xml version="1.0"?><svg/>', "SVG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "no picture"),
        (saved(Image.effect_noise((64, 64), 50))[:900], "cut off"),
        (claiming(9000, 9000), "64,000,000 pixels"),
        (claiming(2**30, 2**30), "64,000,000 pixels"),
        (photograph_claiming(15_000, 14_001), "210,000,000 pixels"),
        (photograph_claiming(8000, 8001, progressive=True), "64,000,000 pixels"),
        (b"\xff\xd8\xff\x01", "damaged"),
        (bytes(LARGEST_FILE_BYTES + 1), "larger than 100 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(data, words):
    with pytest.raises(BadInput, match=f"^cat.jpg .*{words}"):
        read_picture(data, "cat.jpg")


@given(
    st.sampled_from(["PNG", "JPEG", "WEBP", "GIF"]), st.integers(0, 400), st.binary(min_size=1, max_size=2)
)
def test_a_damaged_file_gives_a_picture_or_a_reason(kind, at, damage):
    data = saved(flag(), kind)
    try:
        picture = read_picture(data[:at] + damage + data[at + len(damage) :])
    except BadInput as error:
        assert str(error).startswith("The picture ")
    else:
        assert max(opened(picture).size) <= 2048


def test_a_data_url_may_be_wrapped_unpadded_or_mislabelled():
    data = saved(Image.effect_noise((31, 17), 50))
    spellings = (
        base64.b64encode(data),
        base64.encodebytes(data),
        base64.urlsafe_b64encode(data).rstrip(b"="),
    )
    pictures = {read_data_url(f"data:image/jpeg;base64,{each.decode()}") for each in spellings}
    assert pictures == {read_picture(data)}


@pytest.mark.parametrize("url", ["cat.png", "data:image/png,AAAA", "data:image/png;base64,é!"])
def test_any_other_address_is_refused(url):
    with pytest.raises(BadInput, match="base64"):
        read_data_url(url)
