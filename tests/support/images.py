"""Image files for tests."""

import io

from PIL import Image


def image_file(colour, size=(48, 32), kind="PNG"):
    Image.new("RGB", size, colour).save(file := io.BytesIO(), kind)
    return file.getvalue()
