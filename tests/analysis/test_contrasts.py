"""With every post labelled the answers are known exactly; without, the truth must be covered."""

import polars as pl
import pytest

import sqdl
from sqdl.errors import SqdlError

POSTS = pl.DataFrame(
    [
        ("A", "2026-01-01", "positive", 3, "en", "great crew"),
        ("A", "2026-01-01", "negative", 1, "en", "late and rude crew"),
        ("A", "2026-01-02", "negative", 0, "en", "#Delayed again"),
        ("B", "2026-01-01", "positive", 1, "en", "the latest plane is lovely"),
        ("B", "2026-01-02", "positive", 1, "fr", "super"),
        ("C", "2026-01-02", "neutral", 2, "en", "gate twelve"),
    ],
    schema=["brand", "time", "label", "likes", "lang", "text"],
    orient="row",
)
KNOWN = {"labels": POSTS.select("text", "label")}


def net(table, *keys):
    value = "share" if "share" in table.columns else "difference"
    rows = table.filter(pl.col("class") == "net").select(*keys, value, "low", "high").rows()
    assert all(row[-3] == pytest.approx(row[-2]) == row[-1] for row in rows)
    return {" ".join(str(key)[:10] for key in row[:-3]): row[-3] for row in rows}


@pytest.mark.parametrize(
    ("against", "every", "expected"),
    [
        ("rest", None, {"A": -1 / 3 - 2 / 3, "B": 1 + 1 / 4, "C": 0 - 1 / 5}),
        ("b", None, {"A": -4 / 3, "C": -1}),
        ("2026-01-02", None, {"A": -1, "B": 0}),
        ("previous", "1d", {"A 2026-01-02": -1, "B 2026-01-02": 0}),
        ("C", "1d", {"A 2026-01-02": -1, "B 2026-01-02": 1}),
    ],
)
def test_differences_by_hand(model, against, every, expected):
    found = model.contrast(POSTS, by="brand", every=every, against=against, **KNOWN)
    keys = ["brand", "period"][: 1 + bool(every)]
    assert found.columns[: len(keys) + 6] == [
        *keys,
        "against",
        "class",
        "difference",
        "low",
        "high",
        "clear",
    ]
    assert net(found, *keys) == pytest.approx(expected)
    assert found["clear"].to_list() == (found["difference"].abs() > 1e-9).to_list()


def test_the_rest_is_that_of_the_same_period(model):
    found = net(model.contrast(POSTS, by="brand", every="1d", **KNOWN), "brand", "period")
    assert (found["A 2026-01-01"], found["A 2026-01-02"]) == pytest.approx((-1, -1.5))


def test_weights_conditions_and_topics_by_hand(model):
    weighted = model.quantify(POSTS, by="brand", net=True, weight="likes", **KNOWN)
    assert net(weighted, "brand") == pytest.approx({"A": 0.5, "B": 1, "C": 0})
    kept = model.quantify(POSTS, net=True, where=["lang=en", "likes>0"], **KNOWN)
    assert net(kept) == {"": 0.25}
    topics = ["delays=late,delay*", "staff=crew"]
    shares = model.quantify(POSTS, net=True, topic=topics, **KNOWN)
    assert net(shares, "topic") == pytest.approx({"(other)": 2 / 3, "delays": -1, "staff": 0})
    assert shares["n"].gather_every(4).to_list() == [3, 2, 2]
    # The rest of a topic has none of its posts, though one is in both.
    found = net(model.contrast(POSTS, topic=topics, **KNOWN), "topic")
    assert (found["delays"], found["staff"]) == pytest.approx((-1.75, -0.25))


def test_equal_weights_change_nothing_and_one_heavy_post_is_uncertain(model, demo):
    plain = model.quantify(demo, by="topic")
    equal = model.quantify(demo.with_columns(w=2.5), by="topic", weight="w")
    assert equal["share"].to_list() == pytest.approx(plain["share"].to_list(), abs=1e-6)
    posts = pl.concat(
        [demo.select("text", w=1), pl.DataFrame({"text": "hmm"}).with_columns(w=10**6)]
    )
    heavy = model.quantify(posts, weight="w")
    assert (heavy["high"] - heavy["low"]).max() > 0.95


def test_an_error_that_groups_share_cancels(model, demo):
    posts = pl.concat(demo.with_columns(pl.col("text") + f" {n}") for n in range(8))
    posts = posts.with_columns(
        half=pl.int_range(pl.len()) // 840 % 2, text=pl.col("text") + " zq" * 40
    )
    shares = model.quantify(posts, by="half", net=True).filter(pl.col("class") == "neutral")
    found = model.contrast(posts, by="half").filter(pl.col("class") == "neutral")
    assert not found["clear"].any()
    # Independent errors would make a difference wider than either share.
    assert (found["high"] - found["low"]).max() < (shares["high"] - shares["low"]).min()


def test_the_command_writes_contrasts_that_cover_the_truth(
    command, demo_run, demo, demo_path, tmp_path
):
    printed = command("contrast", demo_run, demo_path, "--by=topic", "--output", tmp_path / "c.csv")
    assert "Each group minus the rest" in printed
    found = pl.read_csv(tmp_path / "c.csv").filter(pl.col("class") == "net")
    score = pl.col("label").replace_strict({"negative": -1, "neutral": 0, "positive": 1})
    own = demo.group_by("topic").agg(score.sum()).sort("topic")["label"]
    true = own / 35 - (own.sum() - own) / 805
    assert true.is_between(found["low"], found["high"]).mean() > 0.85
    assert found.filter(true.abs() > 0.4)["clear"].mean() > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "previous"}, "Add --every"),
        ({"against": "rset", "by": "brand"}, "Did you mean 'rest'"),
        ({"against": "2027-01-01"}, "Give a date between"),
        ({}, "needs two groups"),
        ({"topic": "missing.txt"}, "neither name=word"),
        ({"topic": "delays="}, "needs a name and keywords"),
    ],
)
def test_a_contrast_that_cannot_be_made_says_why(model, options, message):
    with pytest.raises(SqdlError, match=message):
        model.contrast(POSTS, **options)


def test_topics_from_a_file(model, tmp_path):
    (tmp_path / "t.txt").write_text("delays = late, delay*\n\nat the gate=gate  twelve\n")
    shares = model.quantify(POSTS, topic=tmp_path / "t.txt")
    assert shares.select("topic", "n").unique().sort("topic").rows()[1:] == [
        ("at the gate", 1),
        ("delays", 2),
    ]


@pytest.mark.parametrize(
    ("cells", "classes", "shares"),
    [
        (
            ["Positive", "POSITIVE", "Positive", "negative", "positive", "Positive"],
            "negative neutral Positive",
            [1 / 6, 0, 5 / 6],
        ),
        (["joy", "anger", "joy", "joy", "joy", "joy"], "anger joy", [1 / 6, 5 / 6]),
        ([0.9, -0.4, 0.0, 0.02, 0.3, 0.3], "negative neutral positive", [1 / 6, 1 / 3, 0.5]),
        ([5, 4, 3, 2, 2, 2], "negative neutral positive", [0.5, 1 / 6, 1 / 3]),
    ],
)
def test_a_column_of_verdicts_or_scores_is_counted(cells, classes, shares):
    found = sqdl.load("column:tool").quantify(POSTS.with_columns(tool=pl.Series(cells)))
    assert found["class"].to_list() == classes.split()
    assert found["share"].to_list() == pytest.approx(shares, abs=1e-6)


def test_an_audit_corrects_a_column_that_leans(demo):
    posts = demo.with_columns(tool=pl.col("label").replace({"neutral": "positive"}))
    model, true = sqdl.load("column:tool"), (demo["label"] == "neutral").mean()
    sheet = model.audit(posts, total=150)
    sheet = sheet.with_columns(label=posts["label"].gather(sheet["row"]))
    neutral = model.quantify(posts, labels=sheet).row(1, named=True)
    assert true - 0.1 < neutral["low"] < true < neutral["high"] < true + 0.1
