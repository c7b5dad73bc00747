"""What is attached and not yet sent is held in memory, up to a limit."""

import pytest

from plimsoll.chats.attachments.tray import Tray
from plimsoll.chats.pictures.stored import NamedPicture
from plimsoll.chats.pictures.tray import PictureTray
from plimsoll.core.errors import PlimsollError
from plimsoll.core.picture import Picture
from plimsoll.core.units import MIB
from plimsoll.documents.document import Document


def check_that_one_more_is_too_many(tray, put_large, put_small, large_ones):
    oldest, *others = [put_large() for _ in range(large_ones)]
    assert tray.holds(oldest)
    others.append(put_small())
    with pytest.raises(PlimsollError, match="Attach it again"):
        tray.get(oldest)
    assert all(map(tray.holds, others))


def test_the_oldest_document_leaves_past_sixty_million_characters():
    tray, large, small = Tray(), Document("a", "a" * 1_000_000), Document("b", "b")
    check_that_one_more_is_too_many(tray, lambda: tray.put(large, False), lambda: tray.put(small, False), 60)


def test_the_oldest_picture_leaves_past_256_mib():
    tray = PictureTray()
    large, small = (NamedPicture("a", Picture(bytes(size), "image/png", 1, 1)) for size in (MIB, 1))
    check_that_one_more_is_too_many(tray, lambda: tray.put(large), lambda: tray.put(small), 256)
