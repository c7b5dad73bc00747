"""How much must be installed before the app can do what its arguments ask."""

from collections.abc import Sequence
from enum import Enum, auto

_NEED_NO_LOADER = {"-h", "--help", "--version"}
# With these the app loads a model at once, or has no page on which to show the progress.
_NEED_LOADERS_AT_ONCE = {"--model", "--config", "--nowebui"}


class Loaders(Enum):
    NOT_NEEDED = auto()
    BEHIND_THE_PAGE = auto()
    FIRST = auto()


def when_to_install_loaders(arguments: Sequence[str], *, interactive: bool) -> Loaders:
    flags = {argument.partition("=")[0] for argument in arguments}
    if flags & _NEED_NO_LOADER:
        return Loaders.NOT_NEEDED
    if interactive and not _names_command(arguments) and not flags & _NEED_LOADERS_AT_ONCE:
        return Loaders.BEHIND_THE_PAGE
    return Loaders.FIRST


def named_extensions(arguments: Sequence[str]) -> set[str]:
    """In lower case, as the app finds them in any."""
    names, in_list = set(), False
    for argument in arguments:
        flag, _, value = argument.partition("=")
        if argument.startswith("-"):
            in_list = argument == "--extensions"
            names |= {value.lower()} if flag == "--extensions" and value else set()
        elif in_list:
            names.add(argument.lower())
    return names


def _names_command(arguments: Sequence[str]) -> bool:
    """A command comes first, or after --user-data-dir."""
    flag, equals, _ = "".join(arguments[:1]).partition("=")
    if flag.replace("_", "-") == "--user-data-dir":
        arguments = arguments[1 if equals else 2 :]
    return bool(arguments) and not arguments[0].startswith("-")
