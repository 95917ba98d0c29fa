"""Find a sheet's posts in the input, and turn its labels into what the posterior takes."""

import numpy as np
import polars as pl

from sqdl.analysis.column import Column
from sqdl.analysis.grouping import Grouping
from sqdl.analysis.scoring import ScoredPosts
from sqdl.data.reading import plain_text
from sqdl.data.reading.labels import label_key
from sqdl.errors import SqdlError
from sqdl.pipeline.pipeline import Pipeline, text_hashes
from sqdl.text.posts import Posts
from sqdl.uncertainty.cells import Cells
from sqdl.uncertainty.labels import Labels, RandomLabels

_COVERED = 0.8  # of the input, for a sheet to count as a sample of all of it
_TELLING_ROWS = 3  # in the average group, to tell "only these groups" from "only these posts"
_LABELLED = pl.col("answer").is_not_null()


class Matched:
    """`rows` are the sheets' rows, with each text's `hash` and its `post` in the input, if any."""

    def __init__(self, sheets: pl.DataFrame, table: ScoredPosts, pipeline: Pipeline):
        self._table, self._classes = table, len(pipeline.classes)
        self._hashes = pl.DataFrame({"hash": table.scored.texts}).with_row_index("post")
        self.rows = self._with_posts(self._with_hashes(sheets))
        if isinstance(pipeline.features, Column):  # which has no answer for a post from elsewhere
            self.rows = self.rows.with_columns(pl.when(pl.col("post") >= 0).then("sheet"))
        self.labelled = self.rows.filter(_LABELLED)
        if len(self.labelled) and not any(self.labelled[c].count() for c in ("post", "sheet")):
            raise SqdlError(
                f"{self.labelled['file'][0]} does not match this input: none of its labelled texts "
                "is among the posts. If they are a random sample of like posts, "
                "add --labels-are-random."
            )
        # Posts picked by hand say nothing of others, so those from elsewhere are of no use.
        self._others = self.labelled.filter(pl.col("post").is_null(), pl.col("sheet").is_not_null())
        self._others = self._others.unique("hash", keep="first", maintain_order=True)
        self._other_scores = pipeline.score(Posts(self._others)) if len(self._others) else None

    def for_posterior(self, grouping: Grouping) -> tuple[Cells, Labels | None]:
        cells = grouping.cells(self._others, self._other_scores)
        own = len(self._table.posts)
        others = self._others.with_columns(post=pl.int_range(pl.len()) + own)
        given = pl.concat([self.labelled.drop_nulls("post"), others], how="vertical_relaxed")
        if given.is_empty():
            return cells, None
        columns = self._classes + int((given["answer"] == self._classes).any())
        answers, unit = np.eye(columns)[given["answer"]], cells.units.of_post[given["post"]]
        # A label fixes all copies of its text, unless those of another cell have their own.
        texts, by_text = _means(answers, given["hash"].to_numpy())
        units, by_unit = _means(answers, unit)
        of_unit = _positions(cells.scored.texts[cells.units.samples.posts.numpy()], texts)
        of_unit[units] = len(texts) + np.arange(len(units))
        answers = np.concatenate([by_text, by_unit])

        random = given.with_columns(unit=unit).drop_nulls("sheet")
        random = random.unique("unit", keep="first", maintain_order=True)
        if random.is_empty():
            return cells, Labels(answers, of_unit)
        random = random.join(self._faults(grouping), on="sheet", maintain_order="left")
        drifted = pl.col("partial") | (pl.col("post") >= own)
        known = random.select("unit", "stands_for", "sheet", "gaps", drifted)
        return cells, Labels(answers, of_unit, RandomLabels(*(each.to_numpy() for each in known)))

    def _faults(self, grouping: Grouping) -> pl.DataFrame:
        """For each random sheet, how far it falls short of a random sample of this input."""
        rows = self.rows.drop_nulls("sheet")
        keys = (self._table.posts[column].gather(rows["post"]) for column in grouping.columns)
        rows, labels = (
            rows.with_columns(each.alias(f"key:{each.name}") for each in keys),
            _LABELLED.sum(),
        )
        # Stopping early leaves a random sample. Passing over posts may not.
        reached = pl.coalesce(pl.col("place").filter(_LABELLED).max(), pl.len())
        passed = [(reached.cast(pl.Int64) - labels).clip(0)]
        for key in (pl.col(f"key:{column}") for column in grouping.columns):
            # Neither does leaving out whole groups or periods harm those that were done.
            begun = key.is_in(key.filter(_LABELLED).implode()) | key.is_null()
            whole = (pl.len() >= reached) & (pl.len() >= _TELLING_ROWS * key.n_unique())
            passed.append(pl.when(whole).then((begun & ~_LABELLED).sum()))
        covered = pl.col("population").max() * pl.col("post").is_not_null().mean()
        return rows.group_by("sheet").agg(
            gaps=pl.min_horizontal(passed) / labels,
            partial=(covered < _COVERED * len(self._table.posts)).fill_null(False),
        )

    def _with_hashes(self, sheets: pl.DataFrame) -> pl.DataFrame:
        """Of the text as it stands, else as the reader would clean it, else of its damaged row."""
        posts, hashes = self._table.posts, self._table.scored.texts
        cleaned = plain_text(sheets["text"]).fill_null("")
        found, other = text_hashes(sheets["text"]), text_hashes(cleaned)
        found = np.where(np.isin(found, hashes), found, other)
        unmatched = ~np.isin(found, hashes) & sheets["text"].str.contains("[?\ufffd]").to_numpy()
        at_row = _positions(sheets["row"].fill_null(-1).to_numpy(), posts["row"].to_numpy())
        suspects = np.flatnonzero(unmatched)
        in_row = self._table.texts[at_row[suspects].clip(min=0)]
        for at, original in zip(suspects.tolist(), in_row, strict=True):
            text, post = sheets["text"][at], int(at_row[at])
            if post >= 0 and _is_damaged_copy(text, original):
                found[at] = hashes[post]
            elif "\ufffd" in text or text.count("?") > max(len(text) / 2, 5):
                raise SqdlError(
                    f"{sheets['file'][at]} has lost letters, as in '{text[:40]}'. Copy its labels "
                    "into a new sheet from the same audit, and save that as UTF-8 or .xlsx."
                )
        return sheets.with_columns(text=cleaned, hash=found)

    def _with_posts(self, sheets: pl.DataFrame) -> pl.DataFrame:
        """Of a text's copies, the one in the sheet's row, else in its groups, else the first."""
        groups = [name for name in self._table.groups if name in sheets.columns]
        copies = self._hashes.join(sheets, on="hash", how="semi", maintain_order="left")
        copies = copies.hstack(self._table.posts.select("row", *groups)[copies["post"]])
        sheets, alike = sheets.with_columns(post=None), [label_key(pl.col(name)) for name in groups]
        for on in ([pl.col("row")], alike, []):
            key = pl.struct("hash", *on).alias("key")
            first = copies.select(key, found="post").unique("key", keep="first")
            sheets = sheets.with_columns(key).join(first, "key", "left", maintain_order="left")
            sheets = sheets.with_columns(post=pl.coalesce("post", "found")).drop("key", "found")
        return sheets.cast({"post": pl.Int64})


def _is_damaged_copy(copy: str, text: str) -> bool:
    """An old encoding writes one or two question marks for each character that it lacks."""
    expected = "".join(char if char.isascii() else "?" for char in text.strip())
    found = "".join(char if char.isascii() else "?" for char in copy)
    kept = (char for char in copy if not char.isascii() and char != "\ufffd")
    return _squeezed(found) == _squeezed(expected) and set(kept) <= set(text)


def _squeezed(text: str) -> list[list[str]]:
    return [[part for part in word.split("?") if part] for word in text.split()]


def _means(answers: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, of_row = np.unique(keys, return_inverse=True)
    totals = np.zeros((len(distinct), answers.shape[1]))
    np.add.at(totals, of_row, answers)
    return distinct, totals / totals.sum(1, keepdims=True)


def _positions(values: np.ndarray, ordered: np.ndarray) -> np.ndarray:
    """Of each value in a sorted array, or -1."""
    found = np.searchsorted(ordered, values).clip(max=len(ordered) - 1)
    return np.where(ordered[found] == values, found, -1)
