"""Look up a module's attributes, and decide which of them are constants."""

from collections.abc import Hashable
from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.utils._mode_utils import no_dispatch

from egcanon._support.errors import InputError

# What the tracers call a tensor that they met in the middle of a function.
_TRACED_CONSTANT, _EXPORTED_LITERAL = "_tensor_constant", "lifted_tensor_"


class Attributes(dict[str, Any]):
    """A module's attributes by dotted path. Each step down is slow, so each is taken once."""

    def __init__(self, module: GraphModule) -> None:
        super().__init__({"": module})

    def __missing__(self, path: str) -> Any:
        owner, _, name = path.rpartition(".")
        try:
            value = self[path] = getattr(self[owner], name)
        except AttributeError:
            raise InputError(f"the graph reads {path!r}, which its module doesn't have") from None
        return value


def is_literal(node: Node, path: str) -> bool:
    """Whether `node` reads a `torch.tensor(...)` literal, which the graph only ever copies."""
    name = path.rpartition(".")[2]
    if not name.startswith((_TRACED_CONSTANT, _EXPORTED_LITERAL)):
        return False
    copies = [torch.ops.aten.lift_fresh_copy.default]
    if name.startswith(_EXPORTED_LITERAL):
        copies.append(torch.ops.aten.clone.default)  # What a decomposition makes of the copy.
    return all(any(user.target is copy for copy in copies) for user in node.users)


def is_folded(node: Node, tensor: Any) -> bool:
    """Whether `node` reads a tensor that `symbolic_trace` computed while it traced.

    The other tracers record such computations, so a tensor that they name in this way belongs to
    the caller, who may change it. So does one that shares its memory, such as a buffer's slice.
    """
    if not node.target.startswith(_TRACED_CONSTANT) or not _is_plain(tensor):
        return False
    if any(isinstance(user.target, torch._ops.OpOverload) for user in node.users):
        return False
    storage = tensor.untyped_storage()
    holders = torch._C._storage_Use_Count(storage._cdata)
    return bool(holders <= 2 and storage.resizable())  # `tensor` and `storage` are the two.


def value_key(tensor: Any) -> Hashable | None:
    """Return a key for a constant's exact value and layout, or `None` if it has no such key."""
    if not _is_plain(tensor):
        return None
    # A compiler may run the pass under a mode that would make these copies fake.
    with no_dispatch():
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
        flat.view(tensor.shape).copy_(tensor)
        data = flat.view(torch.uint8).numpy().tobytes()
    return tensor.dtype, tensor.device, tuple(tensor.shape), tensor.stride(), data


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) is torch.Tensor
        and tensor.layout is torch.strided
        and not (tensor.requires_grad or tensor.is_meta or tensor.is_quantized or tensor.is_nested)
        and not (tensor.is_conj() or tensor.is_neg() or any(getattr(tensor, "names", ())))
    )
