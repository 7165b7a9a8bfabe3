"""Python functions as primitives, with the sorts that their annotations name."""

from __future__ import annotations

import inspect
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from .._support.errors import InputError

_SORTS = {int: "i64", float: "f64", bool: "bool", str: "String", Fraction: "BigRat"}
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Primitive(NamedTuple):
    name: str
    inputs: list[str]
    output: str
    function: Callable[..., Any]


def primitives(
    functions: Mapping[str, Callable[..., Any]] | Iterable[Callable[..., Any]],
) -> Iterator[Primitive]:
    """In a plain list, each function goes by its own name."""
    if not isinstance(functions, Mapping):
        functions = {getattr(each, "__name__", repr(each)): each for each in functions}
    for name, function in functions.items():
        if not (isinstance(name, str) and callable(function)):
            raise TypeError(f"functions must map names to functions, not {name!r} to {function!r}")
        yield _primitive(name, function)


def _primitive(name: str, function: Callable[..., Any]) -> Primitive:
    try:
        signature = inspect.signature(function, eval_str=True)
    except (NameError, SyntaxError, ValueError) as error:
        raise InputError(f"function {name!r}: its annotations can't be read: {error}") from None
    inputs = []
    for parameter in signature.parameters.values():
        if parameter.kind in _POSITIONAL:
            inputs.append(_sort(name, f"parameter {parameter.name!r}", parameter.annotation))
        elif parameter.default is parameter.empty:
            raise InputError(f"function {name!r}: a primitive can't take `{parameter}`")
    output = _sort(name, "result", _without_none(signature.return_annotation))

    def call(*arguments: Any) -> Any:
        pairs = zip(arguments, inputs, strict=True)
        return plain(function(*(Fraction(x) if sort == "BigRat" else x for x, sort in pairs)))

    return Primitive(name, inputs, output, call)


def _without_none(annotation: Any) -> Any:
    """Any function may return None, for no value."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        others = [each for each in typing.get_args(annotation) if each is not types.NoneType]
        return others[0] if len(others) == 1 else annotation
    return annotation


def _sort(name: str, part: str, annotation: Any) -> str:
    if annotation == typing.Annotated[int, "BigInt"]:
        return "BigInt"
    if isinstance(annotation, type) and annotation in _SORTS:
        return _SORTS[annotation]
    found = "has no annotation" if annotation is inspect.Signature.empty else f"is {annotation!r}"
    raise InputError(
        f"function {name!r}: its {part} {found}, but must be annotated as int, float, bool, str, "
        'Fraction or Annotated[int, "BigInt"]'
    )


def plain(value: Any) -> Any:
    """A NumPy scalar as Python's own."""
    return value.item() if getattr(value, "shape", None) == () else value
