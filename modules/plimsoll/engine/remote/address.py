"""Where a server is, from the URL that the user gave."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from plimsoll.core.errors import BadInput
from plimsoll.core.hosts import is_loopback

_EXAMPLE = "such as http://192.168.1.20:8000/v1"
_ROUTES = ("/chat/completions", "/completions", "/models")  # people paste these along


@dataclass(frozen=True)
class Address:
    url: str  # what OpenAI's routes follow, with no slash at its end
    host: str  # with the port, if one was given
    is_loopback: bool

    @classmethod
    def parse(cls, text: str) -> "Address":
        """No complaint quotes the text, which may be a key in the wrong place."""
        try:
            parts = urlsplit(text.strip())
            usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            usable = False
        if not usable or not text.strip().isprintable() or " " in text.strip():
            raise BadInput(f"The server's URL must be a whole http:// or https:// address, {_EXAMPLE}.")
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise BadInput(
                "The server's URL is shown and saved, so it cannot hold a password or a query. "
                "Give the key by itself."
            )
        path = parts.path.rstrip("/")
        path = path.removesuffix(next(filter(path.endswith, _ROUTES), ""))
        host = parts.netloc.lower()
        return cls(f"{parts.scheme}://{host}{path or '/v1'}", host, is_loopback(parts.hostname or ""))

    @property
    def root(self) -> str:
        """What a server's own routes follow."""
        return self.url.removesuffix("/v1")

    @property
    def is_exposed(self) -> bool:
        return self.url.startswith("http:") and not self.is_loopback

    @property
    def warning(self) -> str:
        if self.is_loopback:
            return (
                f"What you write and attach goes to the server at {self.host}. "
                "If that is a tunnel or a proxy, your text leaves this computer."
            )
        how = ", unencrypted," if self.is_exposed else ""
        return f"Your text leaves this computer: what you write and attach goes{how} to {self.host}."
