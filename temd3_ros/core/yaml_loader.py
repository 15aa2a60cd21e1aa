"""PyYAML's safe loader, without the behaviours that misread or hang on a settings file."""

import re
from collections.abc import Hashable
from typing import Any

import yaml

_MAX_ALIAS_EXPANSION = 100_000  # characters that aliases may add to a document
# YAML 1.1 reads 010 as 8, and 1:30 as 90. As text, validation reads the first as 10 and refuses the second.
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?0[\d_]+|.*:.*|.{100,}")


class StrictLoader(yaml.SafeLoader):
    """Refuses duplicate keys and runaway aliases. Dates and ambiguous numbers stay text."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._max_size = 2 * len(content) + _MAX_ALIAS_EXPANSION
        self._sizes: dict[yaml.Node, int] = {}

    def construct_document(self, node: yaml.Node) -> Any:
        self._measure_size(node)
        return super().construct_document(node)

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if isinstance(node, yaml.ScalarNode):
            kind = node.tag.rpartition(":")[2]
            if kind == "timestamp" or (kind in ("int", "float") and _AMBIGUOUS_NUMBER.fullmatch(node.value)):
                return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, TypeError):
            raise _create_error(f"{node.value!r:.60} is not a valid {node.tag.rpartition(':')[2]}", node) from None

    def _measure_size(self, node: yaml.Node) -> int:
        """Return the node's size in characters with its aliases expanded, and check its keys."""
        if isinstance(node, yaml.ScalarNode):
            return len(node.value) + 1
        if node not in self._sizes:
            self._sizes[node] = self._max_size + 1  # the size that an alias inside the node itself gets
            children = node.value
            if isinstance(node, yaml.MappingNode):
                _check_unique_keys(node)
                children = [child for pair in node.value for child in pair]
            self._sizes[node] = 1 + sum(map(self._measure_size, children))
        if self._sizes[node] > self._max_size:
            raise _create_error(f"its aliases expand by more than {_MAX_ALIAS_EXPANSION:,} characters", node)
        return self._sizes[node]


def _check_unique_keys(node: yaml.MappingNode) -> None:
    """PyYAML keeps the last of two equal keys, which could silently undo a safety limit."""
    names: set[Hashable] = set()
    for key, _ in node.value:
        if isinstance(key, yaml.ScalarNode):
            if key.value in names:
                raise _create_error(f"{key.value!r} is given twice", key)
            names.add(key.value)


def _create_error(problem: str, node: yaml.Node) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
