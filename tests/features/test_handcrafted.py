import polars as pl
import pytest

from sqdl.errors import SqdlError
from sqdl.features.handcrafted import Handcrafted
from sqdl.text.posts import Posts

CASES = [
    ("VADER score", "good", 1.9 / (1.9**2 + 15) ** 0.5),
    ("positive words", "Great food, lovely view, bad beer :)", 2),
    ("negative words", "Great food, awful view, bad beer :(", 2),
    ("positive emoticons", "ok :) :-D 😍 :(", 3),
    ("negative emoticons", "ok :( 😡 :) https://example.com", 2),
    ("nouns", "@ann the dog ate my sandwich #lunch", 2),
    ("pronouns", "She gave it to my brother", 3),
    ("verbs", "She ate and then slept", 2),
    ("adjectives", "a big red bus", 2),
    ("special symbols", "50% off & $5 back, @ann!", 3),
    ("WH words", "Who knows what's on, or why? Somewhere.", 3),
    ("question marks", "Really?? https://example.com/?q", 2),
    ("exclamation marks", "No!!! Stop!", 4),
    ("capitalised words", "RT I am SO VERY Late", 2),
    ("quoted words", 'They said "on time" and “soon”, it\'s not', 3),
    ("repeated words", "Wait wait wait for the bus, the bus", 3),
    ("retweet count", "anything", 7),
    ("mentions", "@ann and @bo at noon", 2),
    ("URLs", "see https://example.com/a and www.example.com", 2),
    ("hashtag length", "#late #NoBus", 9),
    ("is a retweet", "RT @ann: hello", 1),
    ("hashtags", "#late #NoBus # one", 2),
    ("capitalised hashtags", "#late #NoBus #FAIL", 2),
]


@pytest.fixture(scope="module")
def measured():
    texts = [text for _, text, _ in CASES] + ["the"]
    retweets = [7] * len(CASES) + [None]
    return Handcrafted().measure(Posts(pl.DataFrame({"text": texts, "retweets": retweets})))


@pytest.mark.parametrize("row", range(len(CASES)), ids=[case[0] for case in CASES])
def test_each_feature_on_a_hand_worked_post(measured, row):
    name, _, expected = CASES[row]
    assert measured[name][row] == pytest.approx(expected)
    assert measured[name][-1] == 0


def test_sets_combine(measured):
    assert list(measured) == [name for name, _, _ in CASES]
    assert len(Handcrafted("ts").measure(Posts(pl.DataFrame({"text": ["a"]})))) == 5 + 7
    with pytest.raises(SqdlError, match="SPCT"):
        Handcrafted("SX")
