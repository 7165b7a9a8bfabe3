"""Why two classes of a bulk run are equal."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._image.image import Image, require_image
from .._labels.labels import Labels
from .._labels.names import has_name
from .._support.errors import InputError
from .explanation import Explanation
from .proof import NONE, Givens, Proof


def explain(image: Image, unions: ArrayLike | None, a: int, b: int) -> Explanation:
    """Why classes `a` and `b` are equal in `canonicalize(image, unions)`.

    It needs no earlier run, and takes time near-linear in the image.
    """
    require_image(image)
    pairs = image._checked_unions(unions)
    a, b = _native.id_column("(a, b)", [a, b]).tolist()
    fields = _native.explain_classes(image._core, pairs, a, b)
    if fields is None:
        first, second = map((image._labels or Labels()).class_text, (a, b))
        raise InputError(f"classes {first!r} and {second!r} aren't equal under these unions")
    proof, names = Proof(**fields), image.op_names
    operators = {
        op: names[op] if names is not None and has_name(names, op) else op
        for op in np.unique(proof.ops[proof.ops != NONE]).tolist()
    }
    givens = Givens(image, operators, classes=(a, b), unions=pairs)
    return Explanation(proof, givens)
