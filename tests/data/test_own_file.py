"""Labels and groups of a user's training and test files."""

import polars as pl
import pytest

from sqdl.data.own_file import File
from sqdl.errors import SqdlError


@pytest.fixture
def write(tmp_path):
    def write_posts(name, labels, **columns):
        texts = [f"{name} post {number}" for number in range(len(labels))]
        pl.DataFrame({"text": texts, "label": labels, **columns}).write_csv(tmp_path / name)
        return str(tmp_path / name)

    return write_posts


def test_the_test_file_takes_the_spellings_of_the_training_file(write):
    train = write("a.csv", ["1", "Bad", "+", "++"] * 3, brand="Acme")
    test = write("b.csv", ["1.0", "BAD"] * 9, brand="ACME ")
    corpus = File(path=train, test_path=test, group="brand").load(0)
    assert corpus.classes == ["+", "++", "1", "Bad"]
    assert corpus.test["group"].unique().to_list() == ["Acme"]


def test_a_label_to_drop_may_be_in_either_file(write):
    paths = {"path": write("a.csv", ["a", "b"] * 3), "test_path": write("b.csv", ["a", "neutral"])}
    with pytest.raises(SqdlError, match=r"\+data.labels.neutral=null"):
        File(**paths).load(0)
    assert File(**paths, labels={"neutral": None}).load(0).classes == ["a", "b"]
    with pytest.raises(SqdlError, match="Did you mean 'neutral'"):
        File(**paths, labels={"nuetral": None}).load(0)


def test_minus_one_beside_class_numbers_is_asked_about(write):
    path = write("a.csv", [-1, 0, 1, 2] * 6)
    with pytest.raises(SqdlError, match="unlabelled"):
        File(path=path).load(0)
    assert File(path=path, labels={-1: None}).load(0).classes == ["0", "1", "2"]
    assert File(path=path, labels={-1: -1}).load(0).classes == ["-1", "0", "1", "2"]
    assert len(File(path=write("b.csv", [-2, -1, 0, 1, 2] * 6)).load(0).classes) == 5


def test_a_time_column_beside_a_group_column_is_obeyed(write):
    path = write("a.csv", ["a", "b"], brand="x", day=["2024-03-04", "2024-03-12"])
    posts, _ = File(path=path, group="brand", time="day", every="1w").read()
    assert posts["group"].to_list() == ["x, 2024-03-04 00:00", "x, 2024-03-11 00:00"]
