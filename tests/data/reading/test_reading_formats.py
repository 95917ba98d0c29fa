"""JSON, Parquet, workbooks and Python objects."""

import json
from datetime import UTC, datetime

import polars as pl
import pytest

from sqdl.data.reading import PostReader, ReadOptions, expand_paths, frames, records
from sqdl.errors import SqdlError

FRAME = pl.DataFrame(
    {
        "text": ["good", None, "NA"],
        "label": [1.0, None, 0.0],
        "date": [datetime(2024, 3, 1, 10), None, datetime(2024, 3, 2, 23, 59, 30)],
        "brand": ["007", None, "null"],
    }
)
OPTIONS = ReadOptions(want_label=True, want_time=True, by=("brand",))
POSTS = [
    (0, "good", "1", datetime(2024, 3, 1, 10, tzinfo=UTC), "007"),
    (2, "NA", "0", datetime(2024, 3, 2, 23, 59, 30, tzinfo=UTC), "null"),
]


def read_json(tmp_path, *values, **options):
    path = tmp_path / "posts.json"
    path.write_text("\n".join(map(json.dumps, values)))
    return PostReader(path, ReadOptions(**options)).read()


@pytest.mark.parametrize("writer", ["parquet", "excel", "ndjson", "json"])
def test_files_are_told_apart_by_content(tmp_path, writer):
    path = tmp_path / "posts [1].xlsx"
    getattr(FRAME.cast({"label": pl.Int8}), f"write_{writer}")(path)
    assert PostReader(path, OPTIONS).read().rows() == POSTS


@pytest.mark.parametrize("source", [FRAME, FRAME.lazy(), FRAME.to_dicts()])
def test_python_objects(source):
    assert PostReader(source, OPTIONS).read().rows() == POSTS


def test_pandas_with_missing_values_mixed_types_and_a_time_index():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame(FRAME.to_dicts()).set_index("date")
    assert PostReader(frame, OPTIONS).read().rows() == POSTS
    mixed = pd.Series(["a", 5, float("nan")], name="anything", index=[7, 8, 9])
    assert PostReader(mixed).read().rows() == [(0, "a"), (1, "5")]


@pytest.mark.parametrize("source", [["a", None, "b"], pl.Series("x", ["a", " ", "b"])])
def test_bare_posts(source):
    assert PostReader(source).read().rows() == [(0, "a"), (2, "b")]


def test_pages_of_the_x_api(tmp_path):
    long = {"text": "cut…", "note_tweet": {"text": "whole"}, "public_metrics": {"retweet_count": 4}}
    first = {"data": [{"text": "a"}, long], "includes": {"tweets": [{"text": "quoted"}]}}
    posts = read_json(tmp_path, first, {"meta": {"result_count": 0}}, {"data": {"text": "b"}})
    assert posts.rows() == [(0, "a", None), (1, "whole", 4), (2, "b", None)]


@pytest.mark.parametrize(
    "document",
    [
        ["a", "b"],
        {"text": ["a", "b"], "id": [1, 2]},
        {"text": {"0": "a", "1": "b"}},
        {"columns": ["text"], "data": [["a"], ["b"]]},
        {"reviews": [{"body": "a"}, {"body": "b", "items": [{"text": "no"}]}]},
        [{"tweet": {"full_text": "a"}}, {"tweet": {"full_text": "b"}}],
    ],
)
def test_layouts_of_json(tmp_path, document):
    assert read_json(tmp_path, document)["text"].to_list() == ["a", "b"]


def test_nested_fields_have_dotted_names(tmp_path):
    posts = read_json(tmp_path, {"text": "a \ud83d", "user": {"id": 2**70}}, by=("user.id",))
    assert posts.rows() == [(0, "a ?", "1180591620717411303424")]


def test_a_broken_json_line_is_counted(tmp_path):
    path = tmp_path / "posts.jsonl"
    path.write_text('{"text": "a"}\n{"text": "b\n{"text": 3}\n')
    reader = PostReader(path)
    assert reader.read().rows() == [(0, "a"), (2, "3")]
    assert reader.tally.skipped == {"not valid JSON": 1}


def test_the_sheet_with_posts_is_found_and_named(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write_row(0, 0, ["made by", "me"])
        sheet = book.add_worksheet("Posts")
        for number, row in enumerate([["Export"], [], ["id", "Tweet"], [1, "good"]]):
            sheet.write_row(number, 0, row)
    reader = PostReader(tmp_path / "book.xlsx")
    assert reader.read().rows() == [(0, "good")]
    assert "only sheet 'Posts' of 2" in str(reader.tally)


def test_formats_that_cannot_stream_have_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MAX_JSON_CHARS", 20)
    monkeypatch.setattr(frames, "MAX_WORKBOOK_BYTES", 20)
    with pytest.raises(SqdlError, match="JSON Lines or Parquet"):
        read_json(tmp_path, ["post"] * 10)
    FRAME.write_excel(tmp_path / "book.xlsx")
    with pytest.raises(SqdlError, match="CSV or Parquet"):
        PostReader(tmp_path / "book.xlsx")


def test_a_folder_gives_its_data_files(tmp_path):
    for name in ["b.parquet", "a.CSV.gz", "_SUCCESS", ".a.csv", "~$a.xlsx", "notes.md"]:
        (tmp_path / name).touch()
    found = expand_paths([tmp_path, "other.csv"])
    assert [path.name for path in found] == ["a.CSV.gz", "b.parquet", "other.csv"]
