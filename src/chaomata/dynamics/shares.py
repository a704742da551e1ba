"""How sure a measured share is."""

from statistics import NormalDist
from typing import Any

import numpy as np

CONFIDENCE = 0.95
UPPER_QUANTILE = (1 + CONFIDENCE) / 2


def wilson_interval(share: Any, count: Any) -> tuple[Any, Any]:
    """For shares p of n > 0, as numbers or arrays: (p + a/2 ± √(a p (1 − p) + a²/4)) / (1 + a), a = z²/n."""
    pull = NormalDist().inv_cdf(UPPER_QUANTILE) ** 2 / count
    centre, half = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    # Rounding would otherwise leave a share of 0 or 1 just outside its own interval.
    return np.clip((centre - half) / (1 + pull), 0, share), np.clip((centre + half) / (1 + pull), share, 1)
