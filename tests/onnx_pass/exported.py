"""Real transformers, built from a config with random weights and exported to ONNX."""

import warnings

import torch
import transformers
from torch.fx.experimental.proxy_tensor import make_fx

FAMILIES = ("gpt2", "bert", "llama")
VOCABULARY = 128


def build(family, layers, width):
    options = {
        "num_hidden_layers": layers,
        "hidden_size": width,
        "num_attention_heads": 2,
        "max_position_embeddings": 32,
        "vocab_size": VOCABULARY,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "use_cache": False,
    }
    if family != "gpt2":
        options["intermediate_size"] = 4 * width
    config = transformers.AutoConfig.for_model(family, **options)
    torch.manual_seed(0)
    return transformers.AutoModel.from_config(config, attn_implementation="eager").eval()


class Forward(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens):
        return self.model(input_ids=tokens).last_hidden_state


def joint(forward, tokens):
    """A module that returns a loss and its gradients, and the arguments that it takes."""
    weights = {name: value.detach() for name, value in forward.named_parameters()}

    def step(tokens, *values):
        values = [value.detach().requires_grad_() for value in values]
        given = dict(zip(weights, values, strict=True))
        loss = torch.func.functional_call(forward, given, (tokens,)).square().mean()
        gradients = torch.autograd.grad(loss, values, allow_unused=True)
        return loss, *(gradient for gradient in gradients if gradient is not None)

    arguments = (tokens, *weights.values())
    # ONNX has no backward operators.
    table = torch._decomp.core_aten_decompositions()
    aten = torch.ops.aten
    table |= torch._decomp.get_decompositions([aten.native_layer_norm_backward])
    del table[aten.empty_like.default], table[aten.empty_like.out]
    # The one branch on data looks at positions, which are the same for all tokens.
    trace = make_fx(step, decomposition_table=table, _error_on_data_dependent_ops=False)
    return trace(*arguments), arguments


def export(family, *, backward=False, layers=2, width=16):
    """A ModelProto as the exporter writes it before its own optimizer runs, and its feeds."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        module = Forward(build(family, layers, width)).eval()
        arguments = (torch.randint(VOCABULARY, (2, 8)),)
        if backward:
            module, arguments = joint(module, *arguments)
        program = torch.onnx.export(module, arguments, dynamo=True, optimize=False, verbose=False)
    model = program.model_proto
    inputs = zip(model.graph.input, arguments, strict=True)
    return model, {info.name: value.numpy() for info, value in inputs}
