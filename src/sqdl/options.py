"""What each option of the commands and of a model's methods means, for their help."""

import textwrap
from collections.abc import Callable
from inspect import Parameter, cleandoc, signature
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])

HELP = {
    "posts": "A pandas or Polars frame, a list of texts or dicts, a path, or a list of paths.",
    "by": "A column to group by, or `file`.",
    "every": "The length of a period: 15min, 6h, 1d, 1w, 1mo...",
    "level": "How often an interval should hold the truth.",
    "net": "Add the net score of ordered classes: the positive share less the negative.",
    "population": "Give intervals for the population of which the posts are a random sample, "
    "and not for the posts themselves.",
    "against": "rest, previous, a group's name or a date.",
    "total": "Posts to label in all.",
    "per_group": "Instead, posts in each group.",
    "seed": "Another seed draws other posts.",
    "label": "The column of true labels.",
    "output": "Write the result to this file.",
    "report": "Write an HTML report.",
    "title": "The report's title.",
    "focus": "A group to put first, and to set against the others.",
    "quotes": "How posts are quoted: masked (without handles, links, addresses and phone "
    "numbers), full or none.",
    "figures": "Write each chart into this folder, as SVG and PNG.",
    "topic": 'A group from keywords, "delays=late,delay*", or a file of such lines.',
    "weight": "A column to weigh posts by, such as likes.",
    "labels": "A sheet with labels, such as one from `sqdl audit`.",
    "labels_are_random": "Sheets that sqdl did not draw are random samples.",
    "disagreements": "Write the posts that coders disagree on to this sheet.",
    "encode_all": "With accurate or multilingual, encode every post.",
    "where": 'Keep the rows that match, as in "lang=en" or "followers>100".',
    "scale": "With column:NAME, the most negative and most positive score: 1..5.",
    "text": "The column of text, where it is not obvious.",
    "time": "The column of times, where it is not obvious.",
    "timezone": "The zone of the periods, and of times that state none.",
    "date_order": "dmy or mdy, for dates such as 03/04/2026.",
    "encoding": "The file's encoding, such as cp1252.",
    "drop_duplicates": "Count a text once per group.",
    "drop_retweets": "Leave out retweets.",
    "device": "Where a network or encoder runs: cpu, cuda, cuda:1, mps...",
    "scheduler": "Send the posts to the Dask cluster at this address.",
}
_IN_PYTHON = {
    **dict.fromkeys(["by", "where"], "Give a list for several."),
    "topic": "Give a list for several, or a dict of names and keywords.",
    "labels": "It may be a path, a frame, a partly filled Series that goes with the posts' rows, "
    "or a list of those.",
}


def explained(options: Any) -> Callable[[Method], Method]:
    """Spell out a method's `**options`, which a TypedDict lists, in its signature and docstring."""

    def explain(method: Any) -> Any:
        *own, _ = signature(method).parameters.values()
        shared = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=_default(name, kind), annotation=kind)
            for name, kind in reversed(options.__annotations__.items())
        ]
        method.__signature__ = signature(method).replace(parameters=[*own, *shared])
        entries = [_entry(parameter.name) for parameter in [*own[1:], *shared]]
        method.__doc__ = "\n".join([cleandoc(method.__doc__ or ""), "", "Args:", *entries])
        return method

    return explain


def _default(name: str, kind: Any) -> Any:
    return False if kind is bool else {"timezone": "UTC"}.get(name)


def _entry(name: str) -> str:
    text = f"{name}: {HELP[name]} {_IN_PYTHON.get(name, '')}"
    return textwrap.fill(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)
