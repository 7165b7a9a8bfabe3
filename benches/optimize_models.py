"""The ONNX models on which the tensor rewrites are timed: small programs, and published models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import numpy_helper

TOKENS = 128
LENGTH = "n"


@dataclass
class Workload:
    name: str
    model: Callable
    """Gives a fresh ModelProto, and may keep it in the folder that it is given."""
    by_hand: Callable | None = None
    sizes: dict | None = None

    symbolic: Callable | None = None
    """Gives the model with a symbolic length, if `model` has a fixed one."""

    def feeds(self, model, length=None):
        """A length replaces the last of the typical sizes."""
        rng, feeds, sizes = np.random.default_rng(1), {}, dict(self.sizes or {})
        sizes |= {[LENGTH, *sizes][-1]: length} if length else {}
        for info in model.graph.input:
            tensor = info.type.tensor_type
            shape = [dim.dim_value or sizes[dim.dim_param] for dim in tensor.shape.dim]
            if tensor.elem_type == onnx.TensorProto.FLOAT:
                feeds[info.name] = rng.standard_normal(shape, np.float32)
            elif info.name == "input_ids":
                feeds[info.name] = rng.integers(1000, 2000, shape)
            else:
                feeds[info.name] = np.full(shape, int(info.name == "attention_mask"))
        return feeds


def program(inputs, weights, body, length, cache=None):
    """A model from its text, with seeded weights of the given shapes."""
    shapes = {
        name: str(list(shape)).replace(repr(LENGTH), str(length)) for name, shape in inputs.items()
    }
    declared = ", ".join(f"float{shape} {name}" for name, shape in shapes.items())
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 20]> main ({declared}) => (float[] out) {{ {body} }}'
    )
    rng = np.random.default_rng(0)
    for name, shape in weights.items():
        values = rng.standard_normal(shape, np.float32) / np.float32(shape[0] ** 0.5)
        model.graph.initializer.append(numpy_helper.from_array(values, name))
    return onnx.shape_inference.infer_shapes(model)


def pair(name, length, inputs, weights, written, cheaper):
    forms = (partial(program, inputs, weights, body, length) for body in (written, cheaper))
    return Workload(name, *forms, symbolic=partial(program, inputs, weights, written, LENGTH))


MLP = """u = MatMul({h}, up) a = Gelu(u) d = MatMul(a, down) r = Add({h}, d)
         n = LayerNormalization(r, gain, bias) {out} = MatMul(n, head)"""
LAST = "last = Constant<value_int = -1>()"
HEADS = """heads = Constant<value_ints = [0, 0, 16, 128]>() scale = Constant<value_float = 0.102>()
           each_head = Constant<value_ints = [1, 16, 1, 1]>() one = Constant<value_ints = [1]>()
           columns = Constant<value_ints = [128, 16, 128]>() two = Constant<value_ints = [2]>()
           parts = Constant<value_ints = [64, 32]>()"""

PROGRAMS = [
    pair(
        "program-linear-attention",
        1024,
        dict.fromkeys("qkv", (1, 4, LENGTH, 64)),
        {},
        "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) out = MatMul(s, v)",
        "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(t, v) out = MatMul(q, s)",
    ),
    pair(
        "program-graph-convolution",
        1000,
        {"a": (LENGTH, LENGTH), "x": (LENGTH, 512)},
        {"w": (512, 16)},
        "s = MatMul(a, x) out = MatMul(s, w)",
        "s = MatMul(x, w) out = MatMul(a, s)",
    ),
    pair(
        "program-latent-keys",
        1024,
        {"q": (4, 1, 512), "c": (4, LENGTH, 128)},
        {"w": (128, 512)},
        "k = MatMul(c, w) t = Transpose<perm=[0,2,1]>(k) out = MatMul(q, t)",
        "u = Transpose(w) s = MatMul(q, u) t = Transpose<perm=[0,2,1]>(c) out = MatMul(s, t)",
    ),
    pair(
        "program-latent-attention",
        1024,
        {"q": (2, 16, 1, 96), "c": (2, LENGTH, 128), "r": (2, 1, LENGTH, 32)},
        {"up": (128, 2048)},
        f"""{HEADS} kv = MatMul(c, up) h = Reshape(kv, heads) g = Transpose<perm=[0,2,1,3]>(h)
            own, v = Split<axis=3, num_outputs=2>(g) shared = Expand(r, each_head)
            k = Concat<axis=3>(own, shared) t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t)
            z = Mul(s, scale) p = Softmax(z) out = MatMul(p, v)""",
        f"""{HEADS} h = Reshape(up, columns) g = Transpose<perm=[1,0,2]>(h)
            keys, values = Split<axis=2, num_outputs=2>(g) kt = Transpose<perm=[0,2,1]>(keys)
            own, shared = Split<axis=3>(q, parts) latent = MatMul(own, kt)
            l = Squeeze(latent, two) ct = Transpose<perm=[0,2,1]>(c) a = MatMul(l, ct)
            m = Squeeze(shared, two) n = Squeeze(r, one) rt = Transpose<perm=[0,2,1]>(n)
            b = MatMul(m, rt) s = Add(a, b) z = Mul(s, scale) p = Softmax(z) mixed = MatMul(p, c)
            u = Unsqueeze(mixed, two) out = MatMul(u, values)""",
    ),
    pair(
        "program-last-token",
        TOKENS,
        {"h": (1, LENGTH, 512)},
        {"up": (512, 2048), "down": (2048, 512), "head": (512, 8000)}
        | dict.fromkeys(("gain", "bias"), (512,)),
        f"{LAST} {MLP.format(h='h', out='logits')} out = Gather<axis=1>(logits, last)",
        f"{LAST} row = Gather<axis=1>(h, last) {MLP.format(h='row', out='out')}",
    ),
    pair(
        "program-shared-weight",
        512,
        dict.fromkeys("xy", (LENGTH, 1024)),
        {"w": (1024, 1024)},
        "a = MatMul(x, w) b = MatMul(y, w) out = Add(a, b)",
        "s = Add(x, y) out = MatMul(s, w)",
    ),
]


def exported(name, build, cache):
    """A module as PyTorch's exporter writes it, with a symbolic batch size and length."""
    path = cache / f"{name}.onnx"
    if not path.exists():
        import torch

        module, arguments = build()
        axes = {0: "batch", 1: "tokens"} if arguments[0].dim() == 2 else {0: "batch"}
        shapes = [axes] * len(arguments)
        torch.onnx.export(
            module.eval(), arguments, path, dynamic_shapes=shapes, external_data=False
        )
    return onnx.load(path)


def language_model(kind, name, result, **options):
    import torch
    import transformers

    class Wrapper(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = getattr(transformers, kind).from_pretrained(name)

        def forward(self, input_ids, attention_mask):
            return result(self.model(input_ids=input_ids, attention_mask=attention_mask, **options))

    return Wrapper(), (torch.randint(1000, (2, 16)), torch.ones(2, 16, dtype=torch.long))


def last_token(name):
    return language_model(
        "AutoModelForCausalLM", name, lambda out: out.logits[:, -1], use_cache=False
    )


def classifier():
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    return language_model("AutoModelForSequenceClassification", name, lambda out: out.logits)


def resnet():
    import timm
    import torch

    return timm.create_model("resnet18.a1_in1k", pretrained=True), (torch.randn(2, 3, 224, 224),)


def minilm(cache):
    """As it is published: opset 11, with layer norm and GELU spelled out."""
    from huggingface_hub import hf_hub_download

    return onnx.load(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))


def published(name, build, sizes):
    return Workload(name, partial(exported, name, build), sizes=sizes)


TEXT = {"batch": 1, "tokens": TOKENS}
WORKLOADS = [
    *PROGRAMS,
    published("distilgpt2", partial(last_token, "distilbert/distilgpt2"), TEXT),
    published("sst2", classifier, TEXT),
    Workload("minilm", minilm, sizes={"batch_size": 1, "sequence_length": TOKENS}),
    published("resnet18", resnet, {"batch": 1}),
    published("gpt2-12-layers", partial(last_token, "openai-community/gpt2"), TEXT),
]
