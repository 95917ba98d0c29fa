"""`column:NAME`: the scale of scores, and verdicts as language models write them."""

import logging

import polars as pl
import pytest

import sqdl
from sqdl.errors import SqdlError

TOOL = sqdl.load("column:tool")
STARS = [1, 2, 3, 4, 5] * 4


def posts(cells, **columns):
    texts = [f"post number {n}" for n in range(len(cells))]
    return pl.DataFrame({"text": texts, "tool": list(map(str, cells)), **columns})


def classes(cells, **options):
    return TOOL.predict(posts(cells), **options)["predicted"].to_list()


def signs(cells, **options):
    return "".join(
        {"negative": "-", "neutral": "0", "positive": "+"}[c] for c in classes(cells, **options)
    )


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([1, 2, 3, 4, 5], "--0++"),
        ([3, 4, 5], "0++"),
        ([0, 1], "-+"),
        ([-1, 0, 1], "-0+"),
        ([0, 1, 2], "-0+"),
        ([0, 2, 4], "-0+"),
        ([-2, -1, 0, 1, 2], "--0++"),
        ([1, 2, 3, 4, 5, 6, 7], "---0+++"),
        (range(1, 11), "-----+++++"),
        (range(11), "-----0+++++"),
        ([0.03, 0.5, 0.97], "-0+"),
        ([-0.3, 0.0, 0.2], "-0+"),
        ([4, 35, 50, 71, 98], "--0++"),
    ],
)
def test_a_scale_that_the_scores_show_is_used(scores, expected):
    assert signs(scores) == expected


@pytest.mark.parametrize("stars", [1, 2])
def test_a_filter_does_not_change_the_scale(stars):
    found = TOOL.quantify(posts(STARS), where=f"tool={stars}")
    assert found["share"].to_list() == pytest.approx([1, 0, 0], abs=1e-6)


@pytest.mark.parametrize("code", [99, -1, 10, -999])
def test_a_stray_value_is_refused_by_name_and_skipped_under_a_scale(code):
    with pytest.raises(SqdlError, match=rf"value {code} .*scale='1\.\.5'"):
        classes([*STARS, code])
    assert signs([*STARS, code], scale="1..5") == signs(STARS)
    assert signs([*STARS, code], where=f"tool!={code}") == signs(STARS)


@pytest.mark.parametrize(
    "scores",
    [
        [1],
        [1, 2],
        [1, 2, 3],
        [1, 2, 3, 4],
        [3, 4],
        range(6),
        [0.1, 0.3],
        [0, 0, 0.4, 0.9],
        [-13, 2, 20],
    ],
)
def test_scores_that_fit_several_scales_are_refused(scores):
    with pytest.raises(SqdlError, match="scale='"):
        classes(scores)


def test_a_filter_that_picks_another_scale_out_of_the_column_is_refused():
    mixed = posts([*STARS, *STARS, *range(1, 11)], site=["shop"] * 40 + ["films"] * 10)
    with pytest.raises(SqdlError, match=r"1\.\.10.*1\.\.5"):
        TOOL.predict(mixed, where="site=shop")


def test_a_scale_may_be_a_pair_or_run_downwards():
    assert signs([1, 2, 3], scale=(1, 3)) == "-0+"
    assert signs([1, 2, 6], scale="6..1") == "++-"


@pytest.mark.parametrize(
    ("scale", "message"), [("5", "not a scale"), ("1..1", "not a scale"), ("0..1", "Most cells")]
)
def test_a_wrong_scale_is_refused(scale, message):
    with pytest.raises(SqdlError, match=message):
        classes(STARS, scale=scale)


def test_a_scale_needs_a_column(model):
    with pytest.raises(SqdlError, match="no effect"):
        model.predict(posts(STARS), scale="1..5")


def test_dressed_up_verdicts_are_one_class_each_and_the_rest_are_counted(caplog):
    negative = ["negative", "Negative.", "**negative**", "Sentiment: negative", "NEG", "'negative'"]
    negative += ['{"sentiment": "negative"}', "Negative. The writer says nothing positive of it."]
    unreadable = ["I cannot tell.", "not positive", "positive or negative", "N/A"]
    found = TOOL.quantify(posts([*negative, "The tone is positive", "positive", *unreadable]))
    assert found["class"].to_list() == ["negative", "neutral", "positive"]
    assert found["share"].to_list() == pytest.approx([0.8, 0, 0.2], abs=0.03)
    assert "no readable verdict: 4" in caplog.text


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["joy", "joy", "Joy.", "Emotion: joy", "**anger**"], ["joy"] * 4 + ["anger"]),
        (["very negative", "negative", "mixed", "positive"], None),
        (["mostly negative", "positive"], ["negative", "positive"]),
        (["agree", "strongly agree", "A+", "A-", "seat: dirty", "bus: dirty"], None),
    ],
)
def test_other_classes_stay_apart(cells, expected):
    assert classes(cells) == (expected or cells)


def test_notes_reach_a_user_of_polars_as_warnings(caplog):
    with caplog.at_level(logging.WARNING):
        TOOL.quantify(posts(STARS, likes=[0] * 17 + [1, 1, 4]), weight="likes")
    assert "from 1 (negative) to 5 (positive)" in caplog.text
    assert "3 of 20 posts have a weight above 0 and count" in caplog.text
    assert "effective number is 2." in caplog.text
    assert "rows read" not in caplog.text
