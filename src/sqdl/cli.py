"""The `sqdl` command. Each command imports what it needs, so that help is instant."""

import gc
import runpy
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from sqdl.errors import clear_errors

if TYPE_CHECKING:
    from sqdl.api import Model

app = Typer(
    help="What share of these posts is positive, neutral or negative, and how sure are we?",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_TERMINAL_ROWS = 200
_FORMATS = ".csv, .tsv, .json, .jsonl, .parquet or .xlsx"

Run = Annotated[str, Argument(metavar="RUN", help="The folder of a training run, or hf:NAME.")]
Posts = Annotated[list[Path], Argument(metavar="POSTS...", help="Files of posts, or folders.")]
By = Annotated[list[str] | None, Option(help="A column to group by. May be repeated.")]
Every = Annotated[str | None, Option(help="The length of a period: 6h, 1d, 1w, 1mo...")]
Text = Annotated[str | None, Option(help="The column of text, where it is not obvious.")]
Time = Annotated[str | None, Option(help="The column of times, where it is not obvious.")]
Timezone = Annotated[str, Option(help="Of the periods, and of times that state no zone.")]
DateOrder = Annotated[str | None, Option(help="dmy or mdy, for dates such as 03/04/2026.")]
Encoding = Annotated[str | None, Option(help="The file's encoding, such as cp1252.")]
DropDuplicates = Annotated[bool, Option("--drop-duplicates", help="Count a text once per group.")]
DropRetweets = Annotated[bool, Option("--drop-retweets", help="Leave out retweets.")]
Scheduler = Annotated[
    str | None, Option(help="Send the posts to the Dask cluster at this address.")
]


@app.command()
def train() -> None:
    """Train a model, as in: sqdl train data=sanders model=rnn features=glove"""
    # As a module, because that is how Lightning starts the other processes of a DDP run.
    del sys.argv[1]
    runpy.run_module("sqdl.train", run_name="__main__", alter_sys=True)


@app.command()
def quantify(
    run: Run,
    posts: Posts,
    by: By = None,
    every: Every = None,
    output: Annotated[Path | None, Option(help=f"Write the shares to {_FORMATS}.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report.")] = None,
    labels: Annotated[Path | None, Option(help="A filled-in file from `sqdl audit`.")] = None,
    level: Annotated[float, Option(help="How often an interval should hold the truth.")] = 0.9,
    text: Text = None,
    time: Time = None,
    timezone: Timezone = "UTC",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    drop_duplicates: DropDuplicates = False,
    drop_retweets: DropRetweets = False,
    scheduler: Scheduler = None,
) -> None:
    """Estimate class shares, with intervals, per group and period."""
    shares = _load(run).quantify(
        posts,
        by or (),
        every,
        level=level,
        labels=labels,
        output=output,
        report=report,
        scheduler=scheduler,
        text=text,
        time=time,
        timezone=timezone,
        date_order=date_order,
        encoding=encoding,
        drop_duplicates=drop_duplicates,
        drop_retweets=drop_retweets,
    )
    from sqdl.reports import tables, terminal

    title = "Shares" + f" ({level:.0%} interval)" * bool(shares["low"].count())
    title += f", periods in {timezone} time" if every else ""
    terminal.show(tables.shares_table(shares, title, _TERMINAL_ROWS))
    _wrote(output, report)


@app.command()
def audit(
    run: Run,
    posts: Posts,
    by: By = None,
    every: Every = None,
    per_group: Annotated[int, Option(help="Posts to label in each group.")] = 10,
    output: Annotated[Path, Option(help=f"A {_FORMATS} file.")] = Path("to_label.csv"),
    text: Text = None,
    time: Time = None,
    timezone: Timezone = "UTC",
    date_order: DateOrder = None,
    encoding: Encoding = None,
    drop_duplicates: DropDuplicates = False,
    drop_retweets: DropRetweets = False,
) -> None:
    """Pick the posts most worth labelling, to sharpen the shares."""
    model = _load(run)
    sheet = model.audit(
        posts,
        by or (),
        every,
        per_group=per_group,
        output=output,
        text=text,
        time=time,
        timezone=timezone,
        date_order=date_order,
        encoding=encoding,
        drop_duplicates=drop_duplicates,
        drop_retweets=drop_retweets,
    )
    from sqdl.reports.terminal import say

    say(f"Wrote {len(sheet):,} posts to {output}. Labels to use: {', '.join(model.classes)}.")
    say(f"Fill in some or all, then add --labels {output} to `sqdl quantify`.")


@app.command()
def predict(
    run: Run,
    posts: Posts,
    output: Annotated[Path, Option(help=f"A {_FORMATS} file.")],
    text: Text = None,
    encoding: Encoding = None,
    scheduler: Scheduler = None,
) -> None:
    """Give every post a class and probabilities."""
    _load(run).predict(posts, output=output, scheduler=scheduler, text=text, encoding=encoding)
    _wrote(output)


@app.command()
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Runs, or folders of runs.")],
    rank_by: Annotated[str, Option(help="A key of metrics.json.")] = "val/error",
    show: Annotated[
        list[str] | None, Option(help="A further key to show. May be repeated.")
    ] = None,
    output: Annotated[
        list[Path] | None, Option(help="A .csv, .md, .tex or .html file. May be repeated.")
    ] = None,
) -> None:
    """Rank runs, with their spread over seeds and a paired test against the best."""
    from sqdl.evaluation.comparison import rank
    from sqdl.reports import comparison, terminal
    from sqdl.reports.export import check_output
    from sqdl.runs import finished_runs

    terminal.show_messages()
    for path in output or []:
        check_output(path, [], comparison.SUFFIXES)
    rankings = rank(finished_runs(folders), rank_by)
    for ranking in rankings:
        terminal.show(comparison.ranking_table(ranking, show or []))
    for path in output or []:
        comparison.write_comparison(rankings, show or [], path)
        _wrote(path)


@app.command()
def collect(
    query: Annotated[str, Argument(help="A search in X's query language.")],
    output: Annotated[Path, Option(help="A .jsonl file; an existing one is resumed.")] = Path(
        "posts.jsonl"
    ),
    limit: Annotated[int, Option(help="The most posts for the file to hold.")] = 1_000,
) -> None:
    """Search X for recent posts. Needs X_BEARER_TOKEN in the environment."""
    from sqdl.data.collect import collect
    from sqdl.reports import terminal

    terminal.show_messages()
    terminal.say(str(collect(query, output, limit)))


def _load(run: str) -> "Model":
    # Torch's many objects are never garbage, and scanning them slows both start and exit.
    gc.disable()
    from sqdl.api import Model
    from sqdl.reports.terminal import show_messages

    gc.freeze()
    gc.enable()
    show_messages()
    return Model(run, for_command=True)


def _wrote(*paths: Path | None) -> None:
    from sqdl.reports.terminal import say

    for path in filter(None, paths):
        say(f"Wrote {path}")


def main() -> None:
    with clear_errors():
        if sys.argv[1:2] == ["train"]:  # its arguments are Hydra's, not Typer's
            train()
        else:
            app(prog_name="sqdl")
