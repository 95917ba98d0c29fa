import polars as pl
import pytest

from sqdl.errors import SqdlError


def filled(sheet, demo):
    return sheet.with_columns(label=demo["label"].gather(sheet["row"]))


def test_the_sheet_holds_the_least_certain_posts_of_each_group(model, demo):
    sheet = model.audit(demo, by="topic", per_group=4)
    assert sheet.columns == ["row", "topic", "text", "label"]
    assert sheet["topic"].value_counts()["count"].to_list() == [4] * 24
    assert sheet["text"].equals(demo["text"].gather(sheet["row"]))
    sureness = model.predict(demo).select(pl.max_horizontal("^p_.*$")).to_series()
    assert sureness.gather(sheet["row"]).mean() < sureness.mean() - 0.1


def test_copies_are_asked_for_last(model):
    posts = pl.Series("text", ["hmm"] * 6 + ["I love it", "the worst"])
    assert model.audit(posts, per_group=3)["text"].n_unique() == 3


def test_labelling_every_post_gives_the_exact_shares(model, demo):
    sheet = filled(model.audit(demo, by="topic", per_group=1_000), demo)
    true = demo.group_by("topic", pl.col("label").alias("class")).agg(true=pl.len() / 35)
    both = model.quantify(demo, by="topic", labels=sheet).join(true, on=["topic", "class"])
    for column in ("share", "low", "high"):
        assert both[column].to_list() == pytest.approx(both["true"].to_list(), abs=1e-12)


def test_a_sheet_survives_a_spreadsheet(model, demo, tmp_path):
    model.audit(demo, by="topic", output=tmp_path / "a.csv")
    sheet = filled(pl.read_csv(tmp_path / "a.csv"), demo)
    sheet = sheet.with_columns(label=pl.when(pl.col("row") % 3 > 0).then("label"))
    expected = model.quantify(demo, by="topic", labels=sheet)
    untidy = sheet.with_columns(label=" " + pl.col("label").str.to_uppercase()).sort("text")
    (tmp_path / "a.csv").write_bytes(untidy.write_csv(separator=";").encode("cp1252", "replace"))
    assert model.quantify(demo, by="topic", labels=tmp_path / "a.csv").equals(expected)
    before = model.quantify(demo, by="topic")
    assert (expected["high"] - expected["low"]).mean() < 0.8 * (
        before["high"] - before["low"]
    ).mean()
    with pytest.raises(SqdlError, match="already has labels"):
        model.audit(demo, output=tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.with_columns(pl.col("row").reverse()), "text of row"),
        (lambda sheet: sheet.with_columns(pl.col("row") + 900), "has no row"),
        (lambda sheet: sheet.with_columns(label=pl.lit("postive")), "Did you mean 'positive'"),
        (lambda sheet: sheet.drop("text"), "no column text"),
        (
            lambda sheet: pl.concat([sheet, sheet.with_columns(label=pl.lit("neutral"))]),
            "two labels",
        ),
    ],
)
def test_a_sheet_that_does_not_match_is_refused(model, demo, change, message):
    with pytest.raises(SqdlError, match=message):
        model.quantify(demo, labels=change(filled(model.audit(demo), demo)))
