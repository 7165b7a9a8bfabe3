"""Checks from source code that several functions handle the same buffers. It needs no GPU.

The code that captures a CUDA graph and the code that refills its buffers must agree, and an edit to
one side alone fails only on a device, silently. This is the static counterpart of `egcanon.census`.

```py
coupling.check([Trainer.capture, Trainer.reset], ["self.buffers.weights"], guard="use_graph")
```
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._support.errors import Error, InputError

__all__ = ["CouplingError", "check"]

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Chain = tuple[str, ...]


class CouplingError(Error):
    """A function misses a buffer, or its guarded branch or the function itself is gone."""


def check(
    functions: Iterable[Callable[..., Any] | tuple[type, str]],
    chains: Iterable[str],
    *,
    guard: str | None = None,
) -> None:
    """Raises `CouplingError` unless each function touches every attribute chain.

    A function may be given as `(cls, "name")`, which also requires that `cls` defines it itself: a
    removed override would otherwise be checked as the method that it inherits.

    With a `guard`, such as "use_graph" or "self.config.use_graph", only the bodies of the `if`
    statements that require it to hold count, and there must be one. Their `elif` and `else`
    branches never count. With no guard the whole body does.

    Local aliases are followed, and a chain that starts with `self` stands for the first parameter,
    whatever its name. Calls are not followed.

    An `if` requires the guard if its test is a chain that ends in it, a call of it, `guard is not
    None`, or an `and` with one of those. A function that is listed twice fails, even through
    inheritance.
    """
    if isinstance(chains, str):
        raise TypeError(f"chains must be a list of strings, such as [{chains!r}]")
    wanted = [_parse_chain(chain) for chain in chains]
    guard_chain = None if guard is None else _parse_chain(guard)
    functions = list(functions)
    if not functions or not wanted:
        raise InputError("a check of no functions, or of no chains, could never fail")

    faults = []
    seen = set()
    for entry in functions:
        name, function = _resolve(entry)
        if function is None:
            faults.append(f"{name} is not defined by that class")
        elif function in seen:
            faults.append(f"{name} is listed twice: has an override been removed?")
        else:
            seen.add(function)
            faults.extend(f"{name} {fault}" for fault in _faults(function, wanted, guard_chain))
    if faults:
        raise CouplingError("the functions are out of step:\n  " + "\n  ".join(faults))


def _parse_chain(text: str) -> _Chain:
    if not isinstance(text, str) or not all(part.isidentifier() for part in text.split(".")):
        raise InputError(f"{text!r} is not a name or an attribute chain such as 'self.buffers.x'")
    return tuple(text.split("."))


def _resolve(entry: Any) -> tuple[str, Any]:
    """An entry's name, and the plain function behind it or None if it has been removed."""
    if isinstance(entry, tuple):
        owner, attribute = entry
        name, entry = f"{owner.__qualname__}.{attribute}", vars(owner).get(attribute)
        if entry is None:
            return name, None
    if isinstance(entry, property):
        entry = entry.fget
    function = inspect.unwrap(getattr(entry, "__func__", entry))
    if not inspect.isfunction(function):
        raise TypeError(f"expected a Python function or (class, name), got {entry!r}")
    return function.__qualname__, function


def _faults(function: Any, wanted: list[_Chain], guard: _Chain | None) -> Iterator[str]:
    reader = _Reader(_parse_function(function), guard)
    if not reader.found_branch:
        yield f"has no branch guarded by {'.'.join(guard or ())}"
        return
    missing = [".".join(chain) for chain in wanted if not reader.touches(chain)]
    if missing:
        where = "" if guard is None else f" under `if {'.'.join(guard)}`"
        yield f"doesn't touch {', '.join(missing)}{where}"


def _parse_function(function: Any) -> _Function:
    try:
        source = inspect.getsource(function)
        # Unlike dedenting, this copes with strings and comments that start at the margin.
        tree = ast.parse(f"if True:\n{source}" if source[0].isspace() else source)
    except (OSError, SyntaxError) as error:
        raise InputError(f"the source of {function.__qualname__} can't be read: {error}") from error
    for node in ast.walk(tree):
        if isinstance(node, _Function) and node.name == function.__code__.co_name:
            return node
    raise InputError(f"{function.__qualname__} is not defined by a `def`")


class _Reader:
    """Goes through a function in source order, and collects the chains that its branch touches."""

    def __init__(self, function: _Function, guard: _Chain | None) -> None:
        self.found_branch = guard is None
        self._guard = guard
        self._touched: set[_Chain] = set()
        self._in_guards_else = False
        # The chain that each local stands for. None means that it stands only for itself.
        self._aliases: dict[str, _Chain | None] = {}
        parameters = [*function.args.posonlyargs, *function.args.args]
        self._first_parameter = parameters[0].arg if parameters else "self"
        self._read_all(function.body, guard is None)

    def touches(self, chain: _Chain) -> bool:
        return self._spelled_here(chain) in self._touched

    def _spelled_here(self, chain: _Chain) -> _Chain:
        return (self._first_parameter, *chain[1:]) if chain[0] == "self" else chain

    def _read_all(self, nodes: Iterable[ast.AST], counts: bool) -> None:
        for node in nodes:
            self._read(node, counts)

    def _read(self, node: ast.AST, counts: bool) -> None:
        if isinstance(node, ast.If):
            self._read_if(node, counts)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr) and node.value:
            self._read(node.value, counts)
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            bindings = [pair for target in targets for pair in self._bindings(target, node.value)]
            self._read_all(targets, counts)
            self._aliases.update(bindings)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            # `alias += 1` updates an array in place, and the name goes on standing for it.
            self._read_all([ast.Name(node.target.id, ast.Load()), node.value], counts)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            self._aliases[node.id] = None
        else:
            chain = self._chain(node)
            if counts and chain is not None:
                self._touched.update(chain[:end] for end in range(1, len(chain) + 1))
            self._read_all(ast.iter_child_nodes(node), counts)

    def _read_if(self, node: ast.If, counts: bool) -> None:
        self._read(node.test, counts)
        guarded = self._requires_guard(node.test) and not self._in_guards_else
        self.found_branch |= guarded
        before = dict(self._aliases)
        self._read_all(node.body, counts or guarded)
        after_body, self._aliases = self._aliases, before
        outer = self._in_guards_else
        self._in_guards_else |= guarded
        self._read_all(node.orelse, counts and not guarded)
        self._in_guards_else = outer
        # A name that the two branches bind differently stands for neither buffer afterwards.
        for name, chain in after_body.items():
            if self._aliases.setdefault(name, chain) != chain:
                self._aliases[name] = None

    def _requires_guard(self, test: ast.expr) -> bool:
        """Whether `test` is `guard`, `guard is not None`, `guard()`, or an `and` with one."""
        if self._guard is None:
            return False
        match test:
            case ast.BoolOp(op=ast.And(), values=values):
                return any(map(self._requires_guard, values))
            case (
                ast.Compare(left=inner, ops=[ast.IsNot()], comparators=[ast.Constant(value=None)])
                | ast.Compare(
                    left=inner, ops=[ast.Is() | ast.Eq()], comparators=[ast.Constant(value=True)]
                )
                | ast.Call(func=inner)
                | ast.NamedExpr(value=inner)
            ):
                return self._requires_guard(inner)
        if isinstance(test, ast.Name) and (test.id,) == self._guard:
            return True
        chain, guard = self._chain(test), self._spelled_here(self._guard)
        return chain is not None and chain[-len(guard) :] == guard

    def _bindings(self, target: ast.expr, value: ast.expr) -> Iterator[tuple[str, _Chain | None]]:
        if isinstance(target, ast.Name):
            yield target.id, self._chain(value)
        elif isinstance(target, ast.Tuple | ast.List) and isinstance(value, ast.Tuple | ast.List):
            starred = any(isinstance(item, ast.Starred) for item in (*target.elts, *value.elts))
            for pair in () if starred else zip(target.elts, value.elts, strict=False):
                yield from self._bindings(*pair)

    def _chain(self, node: ast.AST) -> _Chain | None:
        """The chain that an expression spells, with a leading alias expanded."""
        attributes: list[str] = []
        while isinstance(node, ast.Attribute):
            attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return None
        return (*(self._aliases.get(node.id) or (node.id,)), *attributes)
