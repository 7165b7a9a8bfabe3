"""Match arguments to a schema's parameters, so that every spelling of a call looks the same."""

from dataclasses import dataclass
from typing import Any

import torch

from egcanon.passes.fx._arguments import Slot, literal_key

# The literals that each type of parameter takes. A type that isn't listed takes any.
_LITERALS: dict[str, tuple[type, ...]] = {
    "Tensor": (int, float, complex),
    "int": (int,),
    "SymInt": (int,),
    "float": (int, float),
    "number": (int, float, complex),
    "bool": (bool,),
    "str": (str,),
    "ScalarType": (torch.dtype,),
    "Layout": (torch.layout,),
    "MemoryFormat": (torch.memory_format,),
    "Device": (torch.device, str, int),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter of an operator's schema, read out once because each access is slow."""

    name: str
    type: str
    is_list: bool
    length: int | None
    keyword_only: bool
    required: bool
    default: Any
    aliased: bool
    written: bool

    @classmethod
    def of(cls, argument: Any) -> "Parameter":
        kind = str(argument.real_type)
        default = argument.default_value
        if kind.endswith(("MemoryFormat", "MemoryFormat]")) and default == 0:
            default = torch.contiguous_format
        return cls(
            name=argument.name,
            type=kind.replace("Optional[", "").replace("List[", "").rstrip("]"),
            is_list="List[" in kind,
            length=argument.N,
            keyword_only=argument.kwarg_only,
            required=not argument.has_default_value(),
            default=default,
            aliased=argument.alias_info is not None,
            written=argument.alias_info is not None and argument.alias_info.is_write,
        )

    def takes(self, value: Any) -> bool:
        if value is None or isinstance(value, Slot):
            return True
        if isinstance(value, tuple | list):
            return self.is_list
        if self.is_list and not self.length:
            return False
        if isinstance(value, bool) and self.type in ("int", "SymInt"):
            return False
        return isinstance(value, _LITERALS.get(self.type, object))

    def normal(self, value: Any) -> Any:
        """Return `value` as the operator will see it."""
        if isinstance(value, tuple | list):
            return list(value)
        if type(value) is int and self.is_list and self.length:
            return [value] * self.length
        if type(value) is int and self.type == "float" and abs(value) <= 2**53:
            return float(value)
        return value


def bind(
    parameters: tuple[Parameter, ...], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any] | None:
    """Return the value of every parameter, or `None` if the arguments don't fit."""
    if len(args) > len(parameters) or (args and parameters[len(args) - 1].keyword_only):
        return None
    bound = {}
    unused = dict(kwargs)
    for position, parameter in enumerate(parameters):
        if position < len(args):
            value = args[position]
        elif parameter.name in unused:
            value = unused.pop(parameter.name)
        elif parameter.name == "self" and "input" in unused:
            value = unused.pop("input")
        elif parameter.required:
            return None
        else:
            bound[parameter.name] = parameter.default
            continue
        if not parameter.takes(value):
            return None
        bound[parameter.name] = parameter.normal(value)
    return None if unused else bound


def without_defaults(parameters: tuple[Parameter, ...], bound: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments that differ from their defaults."""
    return {p.name: bound[p.name] for p in parameters if not _is_default(p, bound[p.name])}


def _is_default(parameter: Parameter, value: Any) -> bool:
    if parameter.required:
        return False
    return value is parameter.default or literal_key(value) == literal_key(parameter.default)
