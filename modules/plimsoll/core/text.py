"""Text from outside, made fit to encode."""


def whole_characters(text: str) -> str:
    """Browsers and JSON can carry half of a surrogate pair, which UTF-8 cannot hold. It becomes U+FFFD."""
    if text.isascii():
        return text
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
