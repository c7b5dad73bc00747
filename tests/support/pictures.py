"""Pictures for tests."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from plimsoll.core.picture_files import read_picture


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def noise(seed, size=(112, 84)):
    pixels = np.random.default_rng(seed).integers(0, 256, (size[1], size[0], 3), np.uint8)
    return read_picture(saved(Image.fromarray(pixels)))


def sign(word):
    """Black on transparent, and so wide that SmolVLM needs few tiles for it."""
    image = Image.new("RGBA", (800, 200))
    ImageDraw.Draw(image).text((100, 30), word, fill="black", font=ImageFont.load_default(120))
    return image
