"""One colour for each class, the same in every report."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

INK, FAINT, BLUE, RED = "#1f2933", "#8a94a0", "#2471b5", "#d1495b"
MUTED, PALE, GRID = "#5b6673", "#b8c0c9", "#e6e9ed"  # for small text, bars and grid lines
_SENTIMENTS = {"neg": RED, "neu": FAINT, "nei": FAINT, "pos": BLUE}
_SCALE = ["#9b1c31", "#e8925c", FAINT, "#5fb0d6", "#174f85"]
_DISTINCT = [
    *(BLUE, "#e8853a", "#3d9970", RED, "#8560b0", "#8c6048", "#d878b8", FAINT, "#a8a832"),
    "#2fb0c4",
]


def class_colours(classes: Sequence[str], ordered: bool = False) -> list[str]:
    named = [_SENTIMENTS.get(name.lower()[:3]) for name in classes]
    if len(set(named) - {None}) == len(classes):
        return [str(colour) for colour in named]
    if ordered or all(name.lstrip("+-").isdigit() for name in classes):
        channels = np.array([[*bytes.fromhex(colour[1:])] for colour in _SCALE]).T
        places = np.linspace(0, len(_SCALE) - 1, len(classes))
        mixed = np.array([np.interp(places, range(len(_SCALE)), each) for each in channels])
        return [f"#{bytes(colour).hex()}" for colour in mixed.T.round().astype(int).tolist()]
    return list(islice(cycle(_DISTINCT), len(classes)))
