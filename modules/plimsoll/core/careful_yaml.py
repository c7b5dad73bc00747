"""PyYAML's safe loader, for files from strangers."""

from typing import Any

import yaml
from yaml.constructor import ConstructorError

_MOST_REPEATED = 10_000_000  # characters that aliases may stand for


class CarefulLoader(yaml.SafeLoader):
    """A value that cannot be built is an error with its line, and aliases cannot blow a small file up."""

    def construct_document(self, node: yaml.Node) -> Any:
        _size(node, node.end_mark.index + _MOST_REPEATED, {})
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, AttributeError):
            problem = f"this is not a possible {node.tag.rpartition(':')[2]}"
            raise ConstructorError(problem=problem, problem_mark=node.start_mark) from None


def _size(node: yaml.Node, most: int, known: dict[int, int]) -> int:
    """In characters, with every alias written out."""
    if isinstance(node, yaml.ScalarNode):
        return len(node.value) + 1
    if id(node) not in known:
        known[id(node)] = most + 1  # stands if it holds itself
        is_mapping = isinstance(node, yaml.MappingNode)
        parts = [part for pair in node.value for part in pair] if is_mapping else node.value
        known[id(node)] = 1 + sum(_size(part, most, known) for part in parts)
    if known[id(node)] > most:
        raise ConstructorError(problem="its aliases (*) repeat too much", problem_mark=node.start_mark)
    return known[id(node)]
