"""A study's results in a few plain values."""

from collections import Counter
from typing import Any

import numpy as np
import xarray as xr

FINISHED = ("solved", "unsolved", "diverged")
STATUSES = (*FINISHED, "failed", "pending")


def errors(results: xr.Dataset) -> Counter[str]:
    """How many runs failed with each message."""
    return Counter(results["error"].values[results["status"].values == "failed"].tolist())


def summarize(results: xr.Dataset) -> dict[str, Any]:
    """The runs of each status, in all and at each point. A mean is over the finished runs."""
    status, score = results["status"].values, results["score"].values
    labels = {name: results[name].values.tolist() for name in results["status"].dims[:-1]}
    points = []
    for cell in map(tuple, np.argwhere(status[..., 0] != "")):
        counts, scores = Counter(status[cell].tolist()), score[cell][~np.isnan(score[cell])]
        points.append(
            {
                "coordinates": {name: labels[name][place] for name, place in zip(labels, cell, strict=True)},
                "solved": counts["solved"],
                "finished": sum(counts[name] for name in FINISHED),
                "failed": counts["failed"],
                "mean_score": float(scores.mean()) if len(scores) else None,
            }
        )
    statuses = {name: int((status == name).sum()) for name in STATUSES}
    return {
        "name": results.attrs["name"],
        "runs": sum(statuses.values()),
        "statuses": statuses,
        "errors": dict(errors(results)),
        "points": points,
    }
