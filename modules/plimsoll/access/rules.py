"""What the access flags allow, as pure decisions."""

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)


@dataclass(frozen=True)
class Access:
    beyond_loopback: bool = False
    hosts: frozenset[str] = frozenset()  # names besides localhost, in lower case; "*" is any
    origins: frozenset[str] = frozenset()  # as browsers write them; "*" is any
    subpath: str = ""  # such as /llm
    api_key: str = field(default="", repr=False)
    admin_key: str = field(default="", repr=False)
    logins: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    def refusal(self, headers: Mapping[str, str]) -> str | None:
        """Why a request with these headers is turned away, if it is."""
        host = headers.get("host", "").lower()
        if not self._answers_as(name := host_name(host)):
            return (
                f"Plimsoll does not answer as {name or 'that host'}. Use the address that it printed, "
                f"or start it with --allow-host {name or 'NAME'}."
            )
        if (origin := headers.get("origin")) is not None:
            # Either scheme, since a proxy in front may be the one that speaks TLS.
            if not {origin.lower(), "*"} & {f"http://{host}", f"https://{host}", *self.origins}:
                return (
                    f"Plimsoll takes no requests from the web site {origin}. "
                    f"If you trust it, start Plimsoll with --allow-origin {origin}."
                )
        # Another site's images and scripts carry no Origin. Its links may still be followed.
        elif (
            headers.get("sec-fetch-site") in ("cross-site", "same-site")
            and headers.get("sec-fetch-mode") != "navigate"
        ):
            return "Other web sites may not embed Plimsoll. They may call it if --allow-origin names them."
        return None

    def _answers_as(self, name: str | None) -> bool:
        if name is None:
            return False
        if name == "localhost" or {name, "*"} & self.hosts:
            return True
        # A stranger can point a name of theirs at this computer, but cannot do that with a number.
        try:
            return ipaddress.ip_address(name).is_loopback or self.beyond_loopback
        except ValueError:
            return False


LOOPBACK_ONLY = Access()


def host_name(host: str) -> str | None:
    """A Host header without its port, or None if it is malformed."""
    found = _HOST.fullmatch(host.lower())
    return (found["v6"] or found["name"]) if found else None
