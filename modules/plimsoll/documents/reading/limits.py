"""How large a document may be. War and Peace has about 3,200,000 characters."""

from plimsoll.core.errors import PlimsollError

MAX_FILE_BYTES = 300_000_000  # a textbook of 1,000 pages with its figures
MAX_UNPACKED_BYTES = 200_000_000  # of a DOCX, without its pictures
MAX_CHARACTERS = 20_000_000
_MOST_BYTES_A_CHARACTER = 5  # UTF-32, with room for line ends of two characters


def check_file_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise PlimsollError(
            f"{name} is larger than {MAX_FILE_BYTES // 10**6} MB, the limit for a document. Split it."
        )


def check_text_size(name: str, size: int) -> None:
    """Spares decoding what is too long in any encoding."""
    check_characters(name, size // _MOST_BYTES_A_CHARACTER)


def check_characters(name: str, count: int) -> None:
    if count > MAX_CHARACTERS:
        raise PlimsollError(
            f"{name} has more than {MAX_CHARACTERS:,} characters, the limit for a document. Split it."
        )
