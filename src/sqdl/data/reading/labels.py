"""Treat the spellings of one label as one, and rename or drop labels."""

import polars as pl

from sqdl.data.reading.options import ReadOptions
from sqdl.errors import SqdlError, suggest


def label_key(label: pl.Expr) -> pl.Expr:
    """Equal for labels that differ only by case or spacing, and for `1`, `+1` and `1.0`."""
    folded = label.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    number = folded.str.strip_chars().str.replace("−", "-").cast(pl.Float64, strict=False)
    exact = pl.when(number.abs() < 2**53).then(number)  # a float would merge long ids
    return pl.coalesce(exact.cast(pl.String), folded.str.strip_chars())


def merge_spellings(labels: pl.Series) -> pl.Series:
    """Each label in its commonest spelling; the first seen wins a tie."""
    label = pl.col("label")
    counted = labels.to_frame("label").group_by(label, maintain_order=True).len()
    names = counted.select(label, name=label.get(pl.col("len").arg_max()).over(label_key(label)))
    return labels.replace(names["label"], names["name"])


class Renamer:
    """Applies `ReadOptions.labels` chunk by chunk, and remembers which labels it met."""

    def __init__(self, options: ReadOptions) -> None:
        self._option = options.spell("labels").rstrip("=")
        # YAML gives numbers where the file has `0` and `4`.
        self._old = [str(old) for old in options.labels]
        self._new = [None if new is None else str(new) for new in options.labels.values()]
        self._keys = pl.select(label_key(pl.lit(pl.Series(self._old, dtype=pl.String)))).to_series()
        if self._keys.is_duplicated().any():
            raise SqdlError(f"{self._option} names one label twice: {', '.join(self._old)}.")
        self._met: dict[str, str] = {}

    def rename(self, labels: pl.Series) -> pl.Series:
        """The new labels; null for a dropped one."""
        spellings = labels.drop_nulls().unique(maintain_order=True)
        keys = pl.select(label_key(pl.lit(spellings))).to_series()
        self._met.update(zip(keys, spellings, strict=True))
        new_by_key = dict(zip(self._keys, self._new, strict=True))
        new = [new_by_key.get(key, old) for key, old in zip(keys, spellings, strict=True)]
        return labels.replace(spellings, pl.Series(new, dtype=pl.String))

    def require_all_met(self) -> None:
        for old, key in zip(self._old, self._keys, strict=True):
            if key not in self._met:
                found = sorted(self._met.values())[:30]
                raise SqdlError(
                    f"{self._option} names '{old}', which no row has. {suggest(old, found)}"
                )
