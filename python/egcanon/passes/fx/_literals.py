"""Tell a tensor literal from state that the tracer captured.

The tracers store both under a made-up name. A captured tensor is a literal only if nothing outside
the graph can reach its memory, which this module decides by accounting for every reference to it.
"""

import gc
import re
import sys
import weakref
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import torch
from torch._ops import OpOverload
from torch._subclasses import FakeTensor
from torch.fx import GraphModule, Node
from torch.utils._mode_utils import no_dispatch
from torch.utils.weak import WeakIdRef

_TRACER_NAME = re.compile(r"(_tensor_constant|lifted_tensor_)\d+")


def may_be_literal(node: Node, path: str, value: Any) -> bool:
    """Whether a tracer stored `value`, and no other tensor, array or process shares its memory."""
    name = path.rpartition(".")[2]
    if not _is_tracer_name(name) or not _is_plain(value):
        return False
    # The tracers that record operators copy each literal, and a decomposition makes that a clone.
    copies = [torch.ops.aten.lift_fresh_copy.default]
    if name.startswith("lifted"):
        copies.append(torch.ops.aten.clone.default)
    if any(isinstance(u.target, OpOverload) and u.target not in copies for u in node.users):
        return False
    storage = value.untyped_storage()
    # Memory that was borrowed from NumPy, a buffer or a file, or lent to NumPy, can't be resized.
    if not storage.resizable() or (value.is_cpu and storage.is_shared()):
        return False
    del storage
    return _storage_references(value) == _storage_references(_new_tensor())


def is_only_copied(node: Node) -> bool:
    """Whether `node` reads a `torch.tensor(...)` of which the traced code only ever got copies."""
    return all(user.target is torch.ops.aten.lift_fresh_copy.default for user in node.users)


def reachable(tensors: dict[int, Any]) -> set[int]:
    """Return the ids of the tensors that something other than a tracer's records refers to.

    `tensors` maps each id to its tensor, and must be the caller's only reference to it. This walks
    the heap once.
    """
    # A new tensor shows how many references this function itself accounts for.
    tensors[control := 0] = _new_tensor()
    known = _references_from_tracers(tensors)
    others = {
        key: (
            sys.getrefcount(tensor) - known[key],
            tensor._use_count(),
            sum(not isinstance(ref, WeakIdRef) for ref in weakref.getweakrefs(tensor)),
        )
        for key, tensor in tensors.items()
    }
    return {key for key, counts in others.items() if counts != others[control]}


def graph_modules() -> list[GraphModule]:
    """Return every graph in the process. Any of them may hold a tensor under a tracer's name."""
    found = [each for each in gc.get_objects() if issubclass(type(each), GraphModule)]
    return [module for module in found if "_graph" in vars(module)]


def reads_of(tensors: set[int], module: GraphModule) -> dict[Node, int]:
    """Return the nodes that read a captured tensor whose id is among `tensors`, with that id."""
    reads = {}
    for node in module.graph.find_nodes(op="get_attr", sort=False):
        if _is_tracer_name(node.target.rpartition(".")[2]):
            with suppress(AttributeError):
                reads[node] = id(attrgetter(node.target)(module))
    return {node: tensor for node, tensor in reads.items() if tensor in tensors}


def value_key(tensor: Any) -> Hashable:
    """Return a key for a captured tensor's exact value and layout."""
    # A compiler may run the pass under a mode that would make these copies fake.
    with no_dispatch():
        flat = torch.empty(tensor.numel(), dtype=tensor.dtype, device="cpu")
        flat.view(tensor.shape).copy_(tensor)
        data = flat.view(torch.uint8).numpy().tobytes()
    return tensor.dtype, tensor.device, tuple(tensor.shape), tensor.stride(), data


def _references_from_tracers(tensors: dict[int, Any]) -> Counter[int]:
    """Count each tensor's entries under a tracer's name, and its uses as a fake tensor's value."""
    tables: dict[int, dict[Any, Any]] = {}
    for holder in gc.get_referrers(*tensors.values()):
        if issubclass(type(holder), torch.nn.Module | FakeTensor):
            holder = vars(holder)
        if issubclass(type(holder), dict):
            tables[id(holder)] = holder
    found: Counter[int] = Counter()
    for table in tables.values():
        for key, value in list(dict.items(table)):
            if _is_tracer_name(key) or (_is(key, "constant") and "fake_mode" in table):
                found[id(value)] += 1
            elif _is_tracer_name(value):
                found[id(key)] += 1
    return found


def _is(value: Any, text: str) -> bool:
    return type(value) is str and value == text


def _is_tracer_name(value: Any) -> bool:
    return type(value) is str and _TRACER_NAME.fullmatch(value) is not None


def _storage_references(tensor: Any) -> tuple[int, int]:
    """Count the references to a tensor's storage from C++, such as views, and from Python."""
    storage = tensor.untyped_storage()
    return torch._C._storage_Use_Count(storage._cdata), sys.getrefcount(storage)


def _new_tensor() -> Any:
    with no_dispatch():
        return torch.empty(1, device="cpu")


def _is_plain(tensor: Any) -> bool:
    return (
        type(tensor) is torch.Tensor
        and tensor.layout is torch.strided
        and not (tensor.requires_grad or tensor.is_meta or tensor.is_quantized or tensor.is_nested)
        and not (tensor.is_conj() or tensor.is_neg() or any(getattr(tensor, "names", ())))
    )
