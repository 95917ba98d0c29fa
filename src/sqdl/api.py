"""A trained model in Python. The commands are thin calls to this."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

import polars as pl

from sqdl.analysis.audit import Labels, choose_posts
from sqdl.analysis.predict import predictions
from sqdl.analysis.scan import scan
from sqdl.analysis.shares import Shares
from sqdl.analysis.source import Source, user_names
from sqdl.data.reading import ReadOptions, read_table
from sqdl.errors import SqdlError, require_choice, require_range
from sqdl.files import write_text
from sqdl.pipeline.pipeline import Pipeline
from sqdl.pipeline.saving import load_pipeline
from sqdl.reports.export import check_output, write_table
from sqdl.uncertainty.uncalibrated import MIN_LABELS

log = logging.getLogger(__name__)
PathLike = str | Path
_NO_INTERVAL = (
    "This classifier's errors on such posts are unknown, so a group gets an interval only "
    f"once {MIN_LABELS} of its posts are labelled through an audit."
)


class Reading(TypedDict, total=False):
    """How to read the posts."""

    text: str | None
    time: str | None
    timezone: str
    date_order: str | None
    encoding: str | None
    drop_duplicates: bool
    drop_retweets: bool


class Model:
    """`posts` is a pandas or Polars frame, a list of texts, a path, or a list of `Path`s.

    Results are Polars frames for Polars input, and pandas frames otherwise.
    """

    def __init__(self, run: PathLike, for_command: bool = False):
        self._pipeline, self._for_command = _open(str(run)), for_command

    @property
    def classes(self) -> list[str]:
        return self._pipeline.classes

    def quantify(
        self,
        posts: Any,
        by: str | Sequence[str] = (),
        every: str | None = None,
        *,
        level: float = 0.9,
        labels: Any = None,
        output: PathLike | None = None,
        report: PathLike | None = None,
        scheduler: str | None = None,
        **reading: Unpack[Reading],
    ) -> Any:
        """Shares with intervals: one row per group, period and class."""
        require_range("level", level, 0.5, 0.99)
        source = self._source(posts, reading, by, every)
        taken = [*source.paths, *([Path(labels)] if isinstance(labels, str | Path) else [])]
        if output:
            check_output(Path(output), taken)
        if report:
            check_output(Path(report), taken, [".html", ".htm"])
        sheet = None if labels is None else Labels(labels, self.classes)

        scanned = scan(self._pipeline, source, scheduler)
        given, notes = None, list(source.account)
        notes += filter(None, [self._pipeline.caveat])
        if sheet:
            given, line = sheet.align(source, scanned)
            notes.append(line)
        shares = Shares(self._pipeline, source, scanned, level, given, notes)
        table = shares.table(source.key_columns)
        if table["low"].has_nulls():
            notes.append(_NO_INTERVAL)
        if output:
            write_table(user_names(table), Path(output))
        if report:
            from sqdl.reports.shares import shares_report  # loads matplotlib

            write_text(Path(report), shares_report(shares, table))
        return self._result(user_names(table), posts, source, notes)

    def audit(
        self,
        posts: Any,
        by: str | Sequence[str] = (),
        every: str | None = None,
        *,
        per_group: int = 10,
        output: PathLike | None = None,
        **reading: Unpack[Reading],
    ) -> Any:
        """The posts most worth labelling. Fill in `label`, and pass the table to `quantify`."""
        require_range("The posts per group", per_group, 1)
        source = self._source(posts, reading, by, every)
        if output:
            check_output(Path(output), source.paths)
            _keep_labels(Path(output))
        sheet = choose_posts(self._pipeline, source, scan(self._pipeline, source, None), per_group)
        if output:
            write_table(sheet, Path(output), for_excel=True)
        return self._result(sheet, posts, source, source.account)

    def predict(
        self,
        posts: Any,
        *,
        output: PathLike | None = None,
        scheduler: str | None = None,
        **reading: Unpack[Reading],
    ) -> Any:
        """The input's columns with each post's class and probabilities.

        With `output` the rows are streamed to that file, and nothing is returned.
        """
        source = self._source(posts, reading, keep_columns=True)
        chunks = predictions(self._pipeline, source, scheduler)
        if not output:
            return self._result(
                pl.concat(chunks, how="diagonal_relaxed"), posts, source, source.account
            )
        check_output(Path(output), source.paths)
        write_table(chunks, Path(output))
        _log_account(source, source.account)
        return None

    def _source(
        self,
        posts: Any,
        reading: Reading,
        by: str | Sequence[str] | None = (),
        every: str | None = None,
        keep_columns: bool = False,
    ) -> Source:
        for name in reading:
            require_choice("An option", name, Reading.__annotations__)
        options = ReadOptions(
            by=(by,) if isinstance(by, str) else tuple(by or ()),
            want_time=every is not None,
            keep_columns=keep_columns,
            option_style="--{}" if self._for_command else "{}=",
            **reading,
        )
        return Source(posts, options, every)

    def _result(self, table: pl.DataFrame, posts: Any, source: Source, notes: list[str]) -> Any:
        _log_account(source, notes)
        if isinstance(posts, pl.DataFrame | pl.Series) or self._for_command:
            return table
        frame = table.to_pandas()
        frame.attrs["rows"] = notes
        return frame


def _open(run: str) -> Pipeline:
    if run.startswith("hf:"):
        from sqdl.pipeline.ready import ready_pipeline

        return ready_pipeline(run.removeprefix("hf:"))
    return load_pipeline(run)


def _log_account(source: Source, notes: list[str]) -> None:
    """Python shows warnings unasked, so skipped rows are never silent."""
    for note in notes:
        log.log(logging.WARNING if source.rows_used < source.rows_read else logging.INFO, note)


def _keep_labels(path: Path) -> None:
    if path.exists() and path.stat().st_size:
        table = read_table(path)
        if any(table[name].count() for name in table.columns if name.strip().lower() == "label"):
            raise SqdlError(f"{path} already has labels in it. Choose another output name.")
