"""Options for using a model on another computer's server."""

from typing import Annotated

from pydantic import Field

from plimsoll.options.declare import About, Options

REMOTE = "remote"  # as the loader's name
KEY_VARIABLE = "PLIMSOLL_REMOTE_KEY"


class RemoteOptions(Options):
    remote_url: Annotated[
        str,
        About(
            "Server URL",
            "An OpenAI-compatible server, such as http://192.168.1.20:8000/v1. "
            "With --loader remote, your text goes there.",
        ),
    ] = ""
    remote_key: Annotated[
        str,
        Field(repr=False),
        About(
            "API key",
            f"That server's key. Other users of this computer can see a flag, so prefer {KEY_VARIABLE}.",
            aliases=("remote_api_key",),
        ),
    ] = ""
