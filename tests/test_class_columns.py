"""`sqdl.quantifier` on frames, whose columns need not be in the order of the sorted labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import sqdl
from sqdl.errors import SqdlError

LABELS = ["positive", "neutral", "negative"] * 10
HELD_OUT = np.tile(np.eye(3), (10, 1))
NEW = np.eye(3)[[0] * 8 + [1, 2]]  # 80% positive


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    "names", ["positive neutral negative", "p_Positive p_Neutral p_Negative", "POS NEU NEG"]
)
def test_columns_are_matched_by_name(frame, names):
    def named(values):
        return frame(dict(zip(names.split(), values.T, strict=True)))

    fitted = sqdl.quantifier("cc").fit(named(HELD_OUT), LABELS)
    assert fitted.classes_.tolist() == ["negative", "neutral", "positive"]
    assert fitted.predict(named(NEW)) == pytest.approx([0.1, 0.1, 0.8])
    assert fitted.predict(named(NEW)[sorted(names.split())]) == pytest.approx([0.1, 0.1, 0.8])


def test_numbered_labels_take_the_columns_as_fit_met_them():
    fitted = sqdl.quantifier("cc").fit(pd.DataFrame(HELD_OUT, columns=[*"xyz"]), [0, 1, 2] * 10)
    assert fitted.predict(pd.DataFrame(NEW, columns=[*"zyx"])) == pytest.approx([0.1, 0.1, 0.8])


def test_a_lone_column_is_the_chance_of_the_class_that_it_names():
    fitted = sqdl.quantifier("cc").fit(pd.Series([0.9, 0.1] * 5, name="bad"), ["bad", "good"] * 5)
    assert fitted.predict(pd.Series([0.9, 0.9, 0.9, 0.1], name="bad")) == pytest.approx(
        [0.75, 0.25]
    )


def test_names_that_are_not_the_classes_are_refused():
    with pytest.raises(SqdlError, match="do not name the classes"):
        sqdl.quantifier("cc").fit(pd.DataFrame(HELD_OUT, columns=["good", "ok", "bad"]), LABELS)
