import numpy as np
import polars as pl
import pytest
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from sqdl.features.base import FIRST_WORD, UNKNOWN
from sqdl.features.counts import Counts
from sqdl.text.cleaning import Cleaning
from sqdl.text.posts import Posts


@pytest.mark.parametrize(("longest", "tfidf"), [(1, False), (3, False), (2, True)])
def test_vectors_equal_scikit_learns(demo, longest, tfidf):
    train, new = Posts(demo[:600].select("text")), Posts(demo[600:].select("text"))
    ours = Counts(longest=longest, tfidf=tfidf)
    ours.fit(train, 0)
    settings = {"ngram_range": (1, longest), "min_df": 2, "token_pattern": r"\S+"}
    theirs = (
        TfidfVectorizer(sublinear_tf=True, **settings) if tfidf else CountVectorizer(**settings)
    )
    fitted, asked = (map(" ".join, Cleaning()(posts.tokens).to_lists()) for posts in (train, new))
    expected = theirs.fit(fitted).transform(asked)
    assert sorted(ours.names()) == sorted(theirs.vocabulary_)
    columns = [theirs.vocabulary_[name] for name in ours.names()]
    np.testing.assert_allclose(
        ours.to_vectors(new).toarray(), expected[:, columns].toarray(), atol=1e-6
    )


def test_a_sequence_names_the_longest_known_ngram():
    features = Counts(longest=2, min_posts=1)
    features.fit(Posts(pl.DataFrame({"text": ["not good"]})), 0)
    ids = features.to_sequences(Posts(pl.DataFrame({"text": ["good not good soup"]}))).ids
    assert [features.names()[at - FIRST_WORD] for at in ids[:3]] == ["good", "not", "not good"]
    assert ids[3] == UNKNOWN
