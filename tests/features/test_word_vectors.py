import gzip
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from sqdl.errors import SqdlError
from sqdl.features import vector_files
from sqdl.features.glove_training import cooccurrences
from sqdl.features.word_vectors import Glove, Word2Vec
from sqdl.text.posts import Posts


def posts(*texts):
    return Posts(pl.DataFrame({"text": texts}))


def load(path):
    words, table = vector_files.load_vectors(path)
    return dict(zip(words, table.tolist(), strict=True))


def test_the_quirks_of_published_files(tmp_path):
    content = "a 1 2\n\u0085 3 4\n. . . 5 6\na 7 8\n\n"
    (tmp_path / "v.txt.gz").write_bytes(gzip.compress(content.encode()))
    assert load(tmp_path / "v.txt.gz") == {"a": [1, 2], "\u0085": [3, 4], ". . .": [5, 6]}


@pytest.mark.parametrize("name", ["v.bin", "v.vec"])
def test_word2vec_formats(tmp_path, name):
    from gensim.models import KeyedVectors

    vectors = KeyedVectors(2)
    vectors.add_vectors(["a", "b"], np.array([[1, 2], [3, 4]], dtype=np.float32))
    vectors.save_word2vec_format(tmp_path / name, binary=name.endswith("bin"))
    assert load(tmp_path / name) == {"a": [1, 2], "b": [3, 4]}


def test_a_short_row_is_refused(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\nb 3\n")
    with pytest.raises(SqdlError, match="vector 2 has 1 values"):
        load(tmp_path / "v.txt")


def test_a_file_is_parsed_once_until_it_changes(tmp_path, monkeypatch):
    path = tmp_path / "v.txt"
    path.write_text("once 1 2\n")
    load(path)
    with monkeypatch.context() as patch:
        patch.setattr(vector_files, "_parse", None)
        assert load(path) == {"once": [1, 2]}
    path.write_text("once 1 3\n")
    assert load(path) == {"once": [1, 3]}


def test_a_failed_download_says_what_to_put_where(tmp_path, monkeypatch):
    from gensim import downloader

    def offline(*_, **__):
        raise ValueError("no network")

    monkeypatch.setattr(downloader, "info", offline)
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    with pytest.raises(SqdlError, match=f"save it as {tmp_path}/glove-twitter-25/"):
        vector_files.locate("glove-twitter-25")


def test_jobs_that_want_the_same_vectors_download_them_once(tmp_path, monkeypatch, caplog):
    from gensim import downloader

    def fetch(address, path, reporthook=None):
        fetched.append(address)
        time.sleep(0.1)
        Path(path).write_bytes(content)

    fetched, content = [], gzip.compress(b"a 1 2\n")
    about = {"parts": 1, "file_size": 5e6, "checksum": hashlib.md5(content).hexdigest()}
    about["file_name"] = "glove-x-2.gz"
    catalogue = {"corpora": {}, "models": {"glove-x-2": about}}
    monkeypatch.setattr(downloader, "_load_info", lambda: catalogue)
    monkeypatch.setattr(downloader.urllib, "urlretrieve", fetch)
    monkeypatch.setattr(downloader, "BASE_DIR", str(tmp_path))
    with ThreadPoolExecutor() as pool:
        [path] = set(pool.map(vector_files.locate, ["glove-x-2"] * 3))
    assert load(path) == {"a": [1, 2]}
    assert sum(address.endswith(".gz") for address in fetched) == 1
    assert "(5 MB)" in caplog.text


def test_a_fasttext_model(tmp_path):
    from gensim.models.fasttext import FastText, save_facebook_model

    model = FastText([["good", "phone"]] * 5, vector_size=4, bucket=10, workers=1)
    save_facebook_model(model, str(tmp_path / "v.bin"))
    assert load(tmp_path / "v.bin")["good"] == pytest.approx(model.wv["good"], abs=1e-3)
    (tmp_path / "v.bin").write_bytes((tmp_path / "v.bin").read_bytes()[:30])
    with pytest.raises(SqdlError, match="Cannot read vectors"):
        load(tmp_path / "v.bin")


def test_tagged_words_are_refused_and_not_downloaded(tmp_path):
    (tmp_path / "v.txt").write_text("кот_NOUN 1 2\nспать_VERB 3 4\n", encoding="utf-8")
    with pytest.raises(SqdlError, match="carry tags"):
        load(tmp_path / "v.txt")
    with pytest.raises(SqdlError, match="carry tags"):
        vector_files.locate("word2vec-ruscorpora-300")


def test_a_word_unseen_in_training_keeps_its_vector(tmp_path):
    (tmp_path / "v.txt").write_text("good 1 0\nsuperb 2 3\ndo 4 4\nn't 5 5\n")
    features = Glove(str(tmp_path / "v.txt"))
    features.fit(posts("good", "good good"), 0)
    sequences = features.to_sequences(posts("Superb zzz don't"))
    assert sequences.vectors[sequences.vector_rows].tolist() == [[2, 3], [0, 0], [4, 4], [5, 5]]


def test_cooccurrences_by_hand():
    tokens = posts("a b c", "c").tokens
    expected = [[0, 1, 0.5], [1, 0, 1], [0.5, 1, 0]]
    assert cooccurrences(tokens, tokens.ids, 3, window=2).toarray().tolist() == expected


@pytest.mark.parametrize("kind", [Glove, Word2Vec])
def test_trained_vectors_group_words_that_go_together(kind):
    rng = np.random.default_rng(0)
    themes = [[f"{letter}x{other}" for other in "bcdefghijk"] for letter in "abc"]
    features = kind(size=16, epochs=30)
    features.fit(posts(*(" ".join(rng.choice(themes[at % 3], 8)) for at in range(600))), 0)
    table = features.table_.astype(float)
    theme = features.words_.str.head(1).to_numpy()
    likeness = np.corrcoef(table) - 2 * np.eye(len(table))
    assert (theme[likeness.argmax(1)] == theme).all()


def test_a_model_keeps_the_first_words_of_a_file_and_those_of_its_posts(tmp_path):
    (tmp_path / "v.txt").write_text("common 1 2\nrare 3 4\nused 5 6\n")
    features = Glove(str(tmp_path / "v.txt"), max_words=1)
    features.fit(posts("used"), 0)
    found = features.to_sequences(posts("common rare used"))
    assert found.vectors[found.vector_rows].tolist() == [[1, 2], [0, 0], [5, 6]]


def test_valence_follows_each_words_vector(tmp_path):
    (tmp_path / "v.txt").write_text("good 1\nbad 1\ntable 2\n")
    features = Glove(str(tmp_path / "v.txt"), valence=True)
    features.fit(posts("good bad table"), 0)
    found = features.to_sequences(posts("good bad table"))
    expected = [[1, 0.95, 0.95, 0, 0], [1, 0, 0, 1.25, 1.25], [2, 0, 0, 0, 0]]  # VADER: 1.9, -2.5
    np.testing.assert_allclose(found.vectors[found.vector_rows], expected, atol=1e-6)
