"""Find the equal nodes of any IR, given each node's key and operands."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import accumulate, chain

import numpy as np

from .._bulk.canonicalize import canonicalize
from .._image.image import Image
from .._support.errors import InputError
from .._support.exact import exact_key

# Among these types `==` is already exact, so their keys need no Python step each.
_PLAIN_TYPES = frozenset({int, str, bytes, type(None)})


def survivors(
    keys: Sequence[object],
    operands: Sequence[Sequence[int]],
    *,
    commutative: Iterable[object] = (),
    equal: Iterable[tuple[int, int]] = (),
    scopes: Sequence[tuple[Hashable, ...]] | None = None,
) -> list[int]:
    """Return, for each node, the earliest node that is equal to it and in its scope.

    Nodes are numbered in the order in which they are defined. Two are equal if their keys are the
    same and their operands are equal.

    Args:
        keys: Everything but its operands that decides each node's value, or `None` for a node that
            must stay apart, such as an input or a call with effects. Keys compare exactly: `1`,
            `1.0` and `True` differ, `0.0` and `-0.0` differ, and a NaN equals itself.
        operands: The earlier nodes that each node reads.
        commutative: The keys whose operands may come in any order.
        equal: Pairs of nodes that are equal whatever their keys say.
        scopes: The blocks around each node, outermost first, with `()` for the top level. A node
            is replaced only by one from its own block or from a block around it.
    """
    for name, column in (("operands", operands), ("scopes", scopes)):
        if column is not None and len(column) != len(keys):
            raise InputError(f"{name} has {len(column)} entries, but keys has {len(keys)}")
    ops, commutative_ops = _number_keys(keys, list(commutative))
    offsets = list(accumulate(map(len, operands), initial=0))
    children = list(chain.from_iterable(operands))
    try:
        image = Image(ops, offsets, children, commutative=commutative_ops)
    except InputError:
        _check_operands(operands)
        raise
    if not _is_in_order(image):
        _check_operands(operands)
    result = canonicalize(image, _checked_pairs(equal, len(keys)) or None, backend="cpu")
    earliest = list(range(len(keys)))
    rewrites = result._rewrites.T.tolist()
    for node, first in zip(*rewrites, strict=True):
        earliest[node] = first
    if scopes is not None:
        _keep_in_scope(earliest, rewrites[0], scopes)
    return earliest


def _number_keys(keys: Sequence[object], commutative: list[object]) -> tuple[list[int], list[int]]:
    """Give each node an operator id, which is the first node that has its key."""
    if not _PLAIN_TYPES.issuperset(map(type, chain(keys, commutative))):
        keys = [None if key is None else exact_key(key) for key in keys]
        commutative = [exact_key(key) for key in commutative]
    first: dict[object, int] = {}
    intern = first.setdefault
    ops = [node if key is None else intern(key, node) for node, key in enumerate(keys)]
    return ops, [first[key] for key in commutative if key in first]


def _is_in_order(image: Image) -> bool:
    readers = np.repeat(np.arange(image.num_rows), np.diff(image._core.child_offsets))
    return bool((image._core.children < readers).all())


def _check_operands(operands: Sequence[Sequence[int]]) -> None:
    """Name the first bad operand. This is slow, so it runs only once something is wrong."""
    for node, reads in enumerate(operands):
        for operand in reads:
            if not _is_below(operand, node):
                message = f"operands[{node}] holds {operand!r}, which is not an earlier node"
                raise InputError(message) from None


def _checked_pairs(equal: Iterable[tuple[int, int]], count: int) -> list[tuple[int, int]]:
    pairs = list(equal)
    for index, pair in enumerate(pairs):
        if np.shape(pair) != (2,) or not all(_is_below(node, count) for node in pair):
            raise InputError(f"equal[{index}] is {pair!r}, not two of the {count} nodes")
    return pairs


def _is_below(node: object, bound: int) -> bool:
    return isinstance(node, int | np.integer) and 0 <= int(node) < bound


def _keep_in_scope(
    earliest: list[int], replaced: list[int], scopes: Sequence[tuple[Hashable, ...]]
) -> None:
    """Where a node can't see the first of its class, choose the first that it can see."""
    first_in_scope: dict[tuple[int, tuple[Hashable, ...]], int] = {}
    for node in replaced:
        first, scope = earliest[node], scopes[node]
        if scope[: len(scopes[first])] == scopes[first]:
            continue
        around = (first_in_scope.get((first, scope[:depth])) for depth in range(len(scope) + 1))
        earliest[node] = min((other for other in around if other is not None), default=node)
        if earliest[node] == node:
            first_in_scope[first, scope] = node
