"""An object of textgen's that has only some of its names here, and says so when asked for another."""

from collections.abc import Callable, Mapping
from typing import Any, NoReturn


def lacking(name: str) -> str:
    return f"It wants textgen's {name}, which Plimsoll does not have. See docs/textgen-extensions.md"


class Namespace:
    """The functions in `live` are asked for their name's value at each use."""

    def __init__(
        self,
        name: str,
        notify: Callable[[str], None],
        fixed: Mapping[str, Any],
        live: Mapping[str, Callable[[], Any]] | None = None,
    ) -> None:
        vars(self).update(fixed, __name__=name, __all__=[*fixed, *(live or ())])
        vars(self).update(_notify=notify, _live=live or {})

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._live:
            raise AttributeError(lacking(f"{self.__name__}.{name}"))
        return self._live[name]()

    def __call__(self, *arguments: Any, **named: Any) -> NoReturn:
        """As transformers' models and tokenizers are."""
        raise TypeError(lacking(f"{self.__name__}(…)"))

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self.__all__:
            self._notify(f"It sets {self.__name__}.{name}, which changes nothing in Plimsoll.")
        if name not in self._live:
            vars(self)[name] = value
