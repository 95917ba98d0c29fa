"""CSV, TSV and plain text as people save them."""

import gzip

import pytest

from sqdl.data.reading import PostReader, ReadOptions, read_table
from sqdl.errors import SqdlError

TABLE = 'id,text,label\n1,"Café, “really”",pos\n2,"a ""b""\nc",neg\n'
POSTS = [(0, "Café, “really”", "pos"), (1, 'a "b"\nc', "neg")]


@pytest.fixture
def reader(tmp_path):
    def open_content(content, name="posts.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return PostReader(path, ReadOptions(**options))

    return open_content


def texts(reader):
    return reader.read()["text"].to_list()


@pytest.mark.parametrize("name", ["posts.csv", "posts.txt"])
@pytest.mark.parametrize(
    "content",
    [
        TABLE,
        TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.rstrip(),
        TABLE.replace("pos\n", "pos\n\n  \n"),
        TABLE.encode("utf-8-sig"),
        TABLE.encode("utf-16"),
        TABLE.encode("cp1252"),
        gzip.compress(TABLE.encode()),
        "Export\n\n" + TABLE,
        "Query,acme\nExported,today\n\n" + TABLE,
        'sep=;\nid;text;label\n1;Café, “really”;pos\n2;"a ""b""\nc";neg\n',
        'id\ttext\tlabel\n1\tCafé, “really”\tpos\n2\t"a ""b""\nc"\tneg\n',
        'id, Text, LABEL\n1, "Café, “really”", pos\n2, "a ""b""\nc", neg\n',
        ',text,label,\n1,"Café, “really”",pos,\n2,"a ""b""\nc",neg,\n',
    ],
    ids=range(15),
)
def test_every_way_to_save_a_table_gives_the_same_posts(reader, content, name):
    assert reader(content, name, want_label=True).read().rows() == POSTS


@pytest.mark.parametrize("mark", [",", "\t"])
def test_stray_quotes_swallow_no_rows(reader, mark):
    posts = ['"Great" phone', '"open', "plain", 'a 5" screen', '"never closed', "last"]
    lines = [f"{n}{mark}{post}{mark}pos\n" for n, post in enumerate(["text", *posts])]
    assert texts(reader("".join(lines))) == posts


def test_quotes_that_pair_up_across_rows_of_a_tab_file_stay_text(reader):
    assert texts(reader('id\ttext\n1\t"one\n2\ttwo\n3\tthree"\n')) == ['"one', "two", 'three"']


def test_backslash_escapes(reader):
    assert texts(reader('text,id\n"say \\"no\\", twice",1\n')) == ['say "no", twice']


def test_ragged_rows_are_counted(reader):
    posts = reader("text,label\na,pos\nb\nc, d,neg\ntext,label\n,\ne,neg,,\n")
    assert posts.read().rows() == [(0, "a"), (1, "b"), (5, "e")]
    assert str(posts.tally) == (
        "6 rows read, 3 used, 3 skipped (more fields than the header: 1, repeated header: 1, "
        "no text: 1); rows shorter than the header: 1"
    )


@pytest.mark.parametrize("content", ["id,text\n1,a, b\n2,c\n", "text\na, b\nc\n"])
def test_unquoted_commas_in_a_last_column_of_posts_are_kept(reader, content):
    assert texts(reader(content)) == ["a, b", "c"]


def test_a_value_that_looks_like_a_column_name_is_not_the_header(reader):
    with pytest.raises(SqdlError, match="Its columns: kind, words"):
        reader("kind,words\nreply,a\ntweet,b\nreply,c\n")


@pytest.mark.parametrize("name", ["posts.csv", "posts.txt"])
def test_a_file_without_a_header_is_read_by_position_on_request(reader, name):
    content = "1\tpos\tgood phone\n2\tneg\tbad, bad phone\n"
    with pytest.raises(SqdlError, match="--text column_3"):
        reader(content, name)
    assert texts(reader(content, name, text="column_3")) == ["good phone", "bad, bad phone"]


def test_plain_text_has_one_post_per_line(reader):
    posts = reader('Good, really\n\n"Bad, sadly\n', "posts.txt").read()
    assert posts.rows() == [(0, "Good, really"), (2, '"Bad, sadly')]


def test_the_encoding_is_judged_where_ascii_ends(reader):
    posts = reader(("text\n" + "plain\n" * 50_000 + "a café “near” me\n").encode("cp1252"))
    assert texts(posts)[-1] == "a café “near” me"
    assert "decoded as cp1252" in str(posts.tally)


def test_mixed_encodings_are_refused_with_the_cure(reader):
    content = ("text\n" + "café\n" * 50_000).encode() + b"caf\xe9\n"
    with pytest.raises(SqdlError, match="--encoding"):
        reader(content).read()
    assert texts(reader(content, encoding="latin-1"))[-1] == "café"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"text\n", "0 rows read"),
        (b"sep=;\n", "has no posts"),
        (b",,\n,,\n", "no obvious text"),
        (gzip.compress(TABLE.encode())[:-12], "Cannot read"),
        (TABLE[:14].encode("utf-16-le"), "utf-16-le"),
        (b"PK\x03\x04junk", "not a readable workbook"),
        (b"PAR1junk", "not a readable Parquet"),
    ],
    ids=range(8),
)
def test_unusable_files_name_the_cause(reader, content, message):
    with pytest.raises(SqdlError, match=message):
        reader(content).read()


def test_read_table_keeps_every_cell_as_written(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("row;text;label\n007;NA;\n8;b\n")
    assert read_table(path).rows() == [("007", "NA", None), ("8", "b", None)]
    path.write_text("row;text;label\n7;a;b;c\n")
    with pytest.raises(SqdlError, match=r"data row 1 .* more fields"):
        read_table(path)
