"""Arguments that are lists, tuples and dicts of arrays, taken apart and put together again."""

import copy
from collections.abc import Iterator
from numbers import Number
from typing import Any


def leaves(tree: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield everything in `tree` with the expression for it, such as ``w['bias']``."""
    if not _is_branch(tree):
        yield name, tree
        return
    for key, item in tree.items() if isinstance(tree, dict) else enumerate(tree):
        yield from leaves(item, f"{name}[{key!r}]")


def rebuilt(tree: Any, items: Iterator[Any]) -> Any:
    """Copy `tree`, with the next `items` for its leaves."""
    if not _is_branch(tree):
        return next(items)
    if isinstance(tree, dict):
        tree = copy.copy(tree)
        tree.update({key: rebuilt(item, items) for key, item in tree.items()})
        return tree
    return getattr(tree, "_make", type(tree))([rebuilt(item, items) for item in tree])


def _is_branch(tree: Any) -> bool:
    """A list of plain numbers, or of such lists, is no branch: it is an array, or a shape."""
    if isinstance(tree, list | tuple):
        return not all(isinstance(item, Number) or _is_numbers(item) for item in tree)
    return isinstance(tree, dict)


def _is_numbers(item: Any) -> bool:
    return isinstance(item, list | tuple) and not _is_branch(item)
