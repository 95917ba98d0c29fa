import itertools

import numpy as np
import polars as pl
import pytest

from sqdl.features.hybrid import Hybrid
from sqdl.text.language import looks_english
from sqdl.text.posts import Posts
from sqdl.text.sentences import split_long_posts
from sqdl.text.tokenize import tokenize


def vectors(features, *texts):
    return features.to_vectors(Posts(pl.DataFrame({"text": texts}))).toarray()


def fitted(demo, **settings):
    features = Hybrid(**settings)
    features.fit(Posts(demo), 0)
    return features


def test_only_long_posts_are_cut_into_sentences():
    texts = pl.Series(["", "a b. c?! d e.", "", "f. g", "h i j k... l", ""])
    sentences, first = split_long_posts(tokenize(texts), 3)
    parts = [" ".join(words) for words in sentences.to_lists()]
    assert [parts[start:end] for start, end in itertools.pairwise(first)] == [
        [""],
        ["a b .", "c ? !", "d e ."],
        [""],
        ["f . g"],
        ["h i j k ...", "l"],
        [""],
    ]


def test_a_long_post_leans_to_its_most_opinionated_sentence(demo):
    features = fitted(demo, long_post=8)
    plain, praise = "The train left at the usual time.", "The staff were wonderful."
    first, second, whole, empty = vectors(features, plain, praise, f"{plain} {praise}", "")
    weights = np.linalg.lstsq(np.stack([first, second], 1), whole)[0]
    np.testing.assert_allclose(weights @ [first, second], whole, atol=1e-6)
    assert weights.sum() == pytest.approx(1) and weights[1] > 2 * weights[0] > 0
    np.testing.assert_allclose(first, vectors(fitted(demo), plain)[0], atol=1e-6)
    assert not empty.any()


def test_balance_signals_tell_mixed_from_plain_and_one_sided(demo):
    features = fitted(demo, balance_signals=True)
    found = vectors(features, "good food, awful staff", "the train", "good food")[:, -3:]
    assert list(found.argmax(1)) == [0, 1, 2]
    assert features.names()[-3] == "VADER mixed valence"


@pytest.mark.parametrize(
    ("texts", "english"),
    [
        (
            ["Acme Q3 revenue up 4% on cement demand", "Zenith shares slip after merger vote"] * 20,
            True,
        ),
        (
            ["refactor parser: rename getToken, bump lodash", "nit: indent; rebase onto main"] * 20,
            True,
        ),
        (["👍", "12:30"], True),
        (
            ["Le service client ne répond jamais, et mon colis reste bloqué depuis trois semaines"]
            * 20,
            False,
        ),
        (["Der Zug hatte heute wieder zwanzig Minuten Verspätung"] * 20, False),
        (["服务太慢了", "非常好的体验"], False),
    ],
)
def test_terse_english_is_told_from_other_languages(texts, english):
    assert looks_english(pl.Series(texts)) is english
