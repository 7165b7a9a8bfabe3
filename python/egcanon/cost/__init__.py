"""Work, memory traffic and time, from shapes and counts alone.

`price` gives estimates, for ranking the forms of a tensor program. All else is a lower bound: a
real run can only be slower.

Values are immutable, and bad ones raise `InputError`.
"""

from .._support.publish import publish as _publish
from ._engine import ImageCounts, floor_seconds, memory_bytes, readback_bytes, round_bytes
from ._envelope import HardwareEnvelope
from ._estimate import Bottleneck, MatmulEstimate, estimate_matmul, matmul
from ._measure import measure_envelope
from ._plan import MatmulCostPlan, Retention, Traffic
from ._price import Price, price
from ._tensor import TensorSpec

__all__ = [
    "Bottleneck",
    "HardwareEnvelope",
    "ImageCounts",
    "MatmulCostPlan",
    "MatmulEstimate",
    "Price",
    "Retention",
    "TensorSpec",
    "Traffic",
    "estimate_matmul",
    "floor_seconds",
    "matmul",
    "measure_envelope",
    "memory_bytes",
    "price",
    "readback_bytes",
    "round_bytes",
]

_publish(__name__)
