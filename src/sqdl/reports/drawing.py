"""A chart as a list of plain shapes, which become SVG for pages and files, or PNG.

A report can have hundreds of charts, and matplotlib would take seconds to lay them out. So it only
paints the shapes for PNG. Lengths are in pixels from the top left corner.
"""

import io
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from unicodedata import east_asian_width

import numpy as np
from markupsafe import Markup, escape

from sqdl.errors import printable
from sqdl.reports.colours import INK, MUTED

_FONT = "system-ui, 'DejaVu Sans', Arial, sans-serif"
_LETTER_WIDTH = 0.6  # of the font's size, in a wide font
_POINTS_PER_PIXEL, _PNG_SCALE = 0.75, 3
_PNG_ALIGNMENTS = {"start": "left", "middle": "center", "end": "right"}


class Shape(NamedTuple):
    """Runs of points, which are filled, or joined by lines. A run of one point is a dot."""

    runs: Sequence[np.ndarray]
    colour: str
    stroke: float = 0  # the lines' width; 0 fills them
    opacity: float = 1
    is_dashed: bool = False


class Label(NamedTuple):
    x: float
    y: float  # of its middle
    text: str
    anchor: str = "start"
    colour: str = MUTED
    size: float = 11.5
    is_bold: bool = False


@dataclass(repr=False)
class Drawing:
    """A chart. A notebook shows it inline, and `svg` and `png` give it as a file's content."""

    width: float
    height: float
    name: str
    shapes: list[Shape] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    top: float = 0

    def line(self, points: Any, colour: str, stroke: float = 1, opacity: float = 1) -> None:
        self.shapes.append(Shape([np.array(points, dtype=float)], colour, stroke, opacity))

    def write(self, x: float, y: float, text: str, anchor: str = "start", **style: Any) -> None:
        self.labels.append(Label(x, y, _plain(text), anchor, **style))

    def add_key(self, legend: dict[str, str]) -> None:
        """Add rows below the chart that name its colours."""
        x = self.width
        for name, colour in legend.items():
            name = shortened(name, self.width - 30, 11.5)
            if x + (width := text_width(name, 11.5) + 28) > self.width:
                x, self.height = 0, self.height + 18
            self.line([(x + 6, self.height - 8)], colour, 10)
            self.write(x + 15, self.height - 8, name)
            x += width

    def add_caption(self, note: str) -> None:
        """Add the chart's name above it and a note below, so that it can stand by itself."""
        self.top = -28
        title = shortened(self.name, self.width, 14)
        self.write(0, -15, title, colour=INK, size=14, is_bold=True)
        self.height += 6
        for line in textwrap.wrap(note, int(self.width / 11 / _LETTER_WIDTH)):
            self.height += 15
            self.write(0, self.height - 8, line, size=11)

    def svg(self, margin: float = 0) -> Markup:
        """Return the chart as SVG. With a `margin` it also has a white ground."""
        left, top, width, height = self._frame(margin)
        box = f'width="{width:g}" height="{height:g}"'
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{left:g} {top:g} {width:g} '
            f'{height:g}" {box} role="img" aria-label="{escape(_plain(self.name))}" '
            f'font-family="{_FONT}" stroke-linecap="round" stroke-linejoin="round">'
        ]
        if margin:
            parts.append(f'<rect x="{left:g}" y="{top:g}" {box} fill="#fff"/>')
        parts += [_svg_shape(shape) for shape in self.shapes if len(shape.runs)]
        parts += map(_svg_label, self.labels)
        return Markup("".join([*parts, "</svg>"]))

    def png(self, margin: float = 0) -> bytes:
        from matplotlib.figure import Figure  # slow to import

        left, top, width, height = self._frame(margin)
        figure = Figure((width / 96, height / 96), dpi=96 * _PNG_SCALE, facecolor="white")
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + width), ylim=(top + height, top))
        axes.set_axis_off()
        for order, shape in enumerate(self.shapes):
            _paint_shape(axes, shape, order)
        for label in self.labels:
            _paint_label(axes, label, len(self.shapes))
        content = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
            figure.savefig(content, format="png", dpi="figure")
        return content.getvalue()

    def __repr__(self) -> str:
        return f"<Drawing: {self.name}>"

    def _repr_svg_(self) -> str:
        return str(self.svg(margin=8))

    def _frame(self, margin: float) -> tuple[float, float, float, float]:
        height = self.height - self.top + 2 * margin
        return -margin, self.top - margin, self.width + 2 * margin, height


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def text_width(text: str, size: float) -> float:
    """Estimate a text's width from above, as the reader's font is unknown."""
    return size * sum(map(_letter_width, text))


def shortened(text: str, width: float, size: float) -> str:
    if text_width(text, size) <= width:
        return text
    ends = size * np.cumsum([_letter_width(letter) for letter in text])
    return f"{text[: (ends <= width - size).sum()]}…"


def _letter_width(letter: str) -> float:
    if east_asian_width(letter) in "WF" or letter in "MWmw@%":
        return 1.05
    if letter in " iljtfr.,:;'()-":
        return 0.42
    return 0.76 if letter.isupper() else 0.64


def _plain(text: str) -> str:
    """Leave out the characters that XML forbids."""
    return printable(text).replace("\n", " ").replace("\ufffe", "").replace("\uffff", "")


def _svg_shape(shape: Shape) -> str:
    path = ""
    for run in shape.runs:
        path += "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in run.tolist())
        path += "h.01" if len(run) == 1 else ""
    style = f'fill="{shape.colour}"'
    if shape.stroke:
        style = f'fill="none" stroke="{shape.colour}" stroke-width="{shape.stroke:g}"'
    if shape.opacity < 1:
        style += f' opacity="{shape.opacity:g}"'
    if shape.is_dashed:
        style += ' stroke-dasharray="2 4"'
    return f'<path d="{path}" {style}/>'


def _svg_label(label: Label) -> str:
    weight = ' font-weight="600"' if label.is_bold else ""
    return (
        f'<text x="{label.x:.1f}" y="{label.y + 0.35 * label.size:.1f}" fill="{label.colour}" '
        f'font-size="{label.size:g}" text-anchor="{label.anchor}"{weight}>{escape(label.text)}'
        "</text>"
    )


def _paint_shape(axes: Any, shape: Shape, order: int) -> None:
    from matplotlib.collections import LineCollection, PolyCollection

    style: dict[str, Any] = {"color": shape.colour, "alpha": shape.opacity, "zorder": order}
    width = shape.stroke * _POINTS_PER_PIXEL
    if not shape.stroke:
        axes.add_collection(PolyCollection(shape.runs, linewidth=0, **style), autolim=False)
        return
    runs = [run if len(run) > 1 else run + np.array([[0, 0], [0.05, 0]]) for run in shape.runs]
    dashes = (0, (2 / shape.stroke, 4 / shape.stroke)) if shape.is_dashed else "solid"
    lines = LineCollection(runs, linewidth=width, linestyle=dashes, capstyle="round", **style)
    lines.set_snap(False)
    axes.add_collection(lines, autolim=False)


def _paint_label(axes: Any, label: Label, order: int) -> None:
    axes.text(
        label.x,
        label.y + 0.35 * label.size,
        label.text,
        color=label.colour,
        size=label.size * _POINTS_PER_PIXEL,
        weight="bold" if label.is_bold else "normal",
        horizontalalignment=_PNG_ALIGNMENTS[label.anchor],
        parse_math=False,
        usetex=False,
        zorder=order,
    )
