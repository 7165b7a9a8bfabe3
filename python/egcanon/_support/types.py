"""Type aliases that the whole package uses."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

Ids = NDArray[np.uint32]
Mode = Literal["none", "signatures", "full"]
