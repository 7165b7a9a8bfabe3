"""Graphs of GPT-2, BERT and Llama, built from a config with random weights."""

import torch
import transformers
from torch.fx.experimental.proxy_tensor import make_fx

MODELS = ("gpt2", "bert", "llama")
KINDS = ("forward", "joint")


class _Logits(torch.nn.Module):
    def __init__(self, name, layers):
        super().__init__()
        sizes = {
            "bos_token_id": 0,
            "eos_token_id": 0,
            "hidden_size": 16,
            "num_attention_heads": 2,
            "intermediate_size": 32,
        }
        config = transformers.AutoConfig.for_model(
            name, num_hidden_layers=layers, vocab_size=50, use_cache=False, **sizes
        )

        self.model = transformers.AutoModel.from_config(config)

    def forward(self, tokens):
        return self.model(tokens)[0]


def transformer_graph(name, kind, layers):
    """Return a graph module and its inputs: an exported forward pass, or a training step."""
    torch.manual_seed(0)
    model, tokens = _Logits(name, layers), torch.randint(50, (2, 8))
    if kind == "forward":
        return torch.export.export(model.eval(), (tokens,)).module(), (tokens,)

    def step(weights, tokens):
        loss = torch.func.functional_call(model, weights, (tokens,)).square().mean()
        return loss, torch.autograd.grad(loss, list(weights.values()), allow_unused=True)

    inputs = (dict(model.named_parameters()), tokens)
    return make_fx(step, tracing_mode="fake", _allow_non_fake_inputs=True)(*inputs), inputs
