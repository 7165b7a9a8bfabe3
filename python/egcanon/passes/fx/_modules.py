"""The effects of the `torch.nn` layers that `symbolic_trace` leaves as calls."""

from collections.abc import Hashable
from typing import Any

from torch import nn

from egcanon.passes.fx._arguments import INCOMPARABLE, literal_key
from egcanon.passes.fx._effect import OUTSIDE, RANDOM, WRITES, Effect
from egcanon.passes.fx._names import name_set

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def _layers_in(*files: str) -> frozenset[type]:
    """Return exact types only, since a subclass may do anything."""
    modules = [getattr(nn.modules, file) for file in name_set(*files)]
    return frozenset(
        layer
        for module in modules
        for layer in vars(module).values()
        if isinstance(layer, type) and layer.__module__ == module.__name__
    )


_KNOWN = _layers_in(
    "activation batchnorm channelshuffle conv distance dropout flatten fold instancenorm linear",
    "loss normalization padding pixelshuffle pooling rnn sparse upsampling",
) - {nn.SyncBatchNorm}
_ALLOCATES = _layers_in("activation batchnorm conv linear sparse") - {nn.Identity} | {nn.LayerNorm}
_DROPOUTS = _layers_in("dropout")
_ALWAYS_RANDOM = (nn.RReLU, nn.FractionalMaxPool2d, nn.FractionalMaxPool3d)
_RETURNS_TUPLE = (nn.RNNBase, nn.LSTMCell, nn.MultiheadAttention)


def runs_as_written(module: nn.Module) -> bool:
    """Whether calling `module` runs its class's `forward` and nothing else."""
    return "forward" not in vars(module) and not any(
        getattr(module, hooks) or getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS
    )


def is_input_check(module: nn.Module) -> bool:
    """Whether `module` is the check of the inputs that `ExportedProgram.module()` inserts."""
    kind = type(module)
    return kind.__name__ == "GuardsFn" and kind.__module__.startswith("torch.export.")


def layer_key(module: nn.Module) -> Hashable | None:
    """Return all but the tensors that decides what a layer computes, or `None` if unknown."""
    parts: list[Any] = []
    for path, layer in module.named_modules():
        settings = literal_key({k: v for k, v in vars(layer).items() if not k.startswith("_")})
        if type(layer) not in _KNOWN or not runs_as_written(layer) or INCOMPARABLE in settings:
            return None
        if path and layer_effect(layer, ()).must_run:
            return None
        parts += (path, type(layer), settings)
    return (*parts, *tensors_of(module))


def tensors_of(module: nn.Module) -> list[str]:
    """Return the paths of a layer's parameters and buffers."""
    named = (
        *module.named_parameters(remove_duplicate=False),
        *module.named_buffers(remove_duplicate=False),
    )
    return [path for path, _ in named]


def weight_of(layer: Any) -> Any:
    """Return the weight of one of torch's own layers, or `None`."""
    return getattr(layer, "weight", None) if type(layer) in _KNOWN else None


def layer_effect(layer: Any, slots: tuple[int, ...]) -> Effect:
    """Return what a layer may do in either mode, since `train()` may be called after the pass."""
    aliases = () if type(layer) in _ALLOCATES else slots
    sequence = isinstance(layer, _RETURNS_TUPLE) or getattr(layer, "return_indices", False)
    rate = layer.p if type(layer) in _DROPOUTS else getattr(layer, "dropout", 0)
    random = RANDOM if rate != 0 or isinstance(layer, _ALWAYS_RANDOM) else None
    if getattr(layer, "inplace", False):
        return Effect(random or WRITES, slots, slots)
    if any(getattr(layer, name, None) is not None for name in ("running_mean", "max_norm")):
        return Effect(WRITES, aliases, (OUTSIDE,))
    return Effect(random, aliases, sequence=sequence)
