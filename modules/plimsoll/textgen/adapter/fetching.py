"""textgen's `web_search.safe_get`, for addresses that a user or a model has supplied."""

import ipaddress
import socket
from collections.abc import Callable, Mapping

import httpx2


def is_public(host: str) -> bool:
    return all(ipaddress.ip_address(found[4][0]).is_global for found in socket.getaddrinfo(host, None))


def safe_get(
    url: str,
    headers: Mapping[str, str] | None = None,
    timeout: float = 10,
    max_redirects: int = 5,
    *,
    allows: Callable[[str], bool] = is_public,
) -> httpx2.Response:
    address = httpx2.URL(url)
    for _ in range(max_redirects + 1):
        if address.scheme not in ("http", "https") or not allows(address.host):
            raise ValueError(f"{address} is not a public web address, so it is not fetched")
        response = httpx2.get(address, headers=headers, timeout=timeout)
        if not response.next_request:
            return response
        address = response.next_request.url
    raise ValueError(f"{url} redirects more than {max_redirects} times")
