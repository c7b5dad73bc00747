"""The answer to an API client that was given the page's address."""

from starlette.responses import JSONResponse, Response

from plimsoll.core.installation import Installation
from plimsoll.core.traffic import Traffic


def point_to_the_api(traffic: Traffic) -> Response:
    if traffic.address:
        where = f"The API is at {traffic.address}/v1."
    else:
        command = Installation.locate().command("--api")
        where = f"The API is off, and has a port of its own. Start it with: {command}"
    return JSONResponse({"error": {"message": f"This is the address of Plimsoll's page. {where}"}}, 404)
