import numpy as np
import polars as pl
import pytest
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from sqdl.text import vader
from sqdl.text.cleaning import Cleaning
from sqdl.text.language import looks_english
from sqdl.text.tokenize import tokenize

POST = "RT @Ann: The 2 ferries aren’t running!! Sooooo BAD :( 😡 #Fail https://example.com/x"


def clean(text, cleaning):
    return " ".join(cleaning(tokenize(pl.Series([text]))).to_lists()[0])


def compound(*texts):
    return vader.score(tokenize(pl.Series(texts)), vader.lexicon()).compound


def test_the_default_keeps_what_carries_sentiment():
    assert clean(POST, Cleaning()) == (
        "rt <user> : the <number> ferries aren't running ! ! soo bad :( 😡 <hashtag> fail <url>"
    )


def test_paper_presets(experiment):
    first, second = (experiment(f"cleaning=paper{n}").features.cleaning for n in (1, 2))
    assert clean(POST, first) == "@ann ferry aren't run sooooo bad #fail https://example.com/x"
    assert clean(POST, second) == "ferri aren't run sooooo bad"


@pytest.mark.parametrize(
    ("switch", "gone"),
    [
        ({"drop_links": True}, {"<url>"}),
        ({"drop_mentions": True}, {"<user>"}),
        ({"drop_hashtags": True}, {"<hashtag>", "fail"}),
        ({"drop_numbers": True}, {"<number>"}),
        ({"drop_emoticons": True}, {":(", "😡"}),
        ({"drop_punctuation": True}, {":", "!"}),
        ({"drop_rt": True}, {"rt"}),
        ({"drop_stop_words": True}, {"the"}),
    ],
)
def test_each_switch_drops_only_its_own(switch, gone):
    assert (
        set(clean(POST, Cleaning()).split()) - set(clean(POST, Cleaning(**switch)).split()) == gone
    )


def test_blank_posts_keep_their_place():
    tokens = Cleaning()(tokenize(pl.Series(["", "a\nb", "\u200b", "c"])))
    assert tokens.to_lists() == [[], ["a", "b"], [], ["c"]]


def test_arabic_spellings_are_merged():
    assert clean("أَحـــبّ المدرسة", Cleaning()) == clean("احب المدرسه", Cleaning()) == "احب المدرسه"


@pytest.mark.parametrize(
    "text", ["I like it", "I don't like it", "very good!!", "It is GREAT", "nice but slow and ugly"]
)
def test_the_batch_rules_match_vader(text):
    expected = SentimentIntensityAnalyzer().polarity_scores(text)["compound"]
    assert compound(text)[0] == pytest.approx(expected, abs=1e-3)


def test_scores_follow_vader_on_the_demo(demo):
    analyzer = SentimentIntensityAnalyzer()
    expected = [analyzer.polarity_scores(text)["compound"] for text in demo["text"]]
    assert np.corrcoef(expected, compound(*demo["text"]))[0, 1] > 0.9


def test_vaders_blind_spots_are_mended():
    curly, straight, heart, swearing = compound("I don’t like it", "I don't like it", "❤️", "🤬")
    assert curly == straight < 0
    assert swearing < 0 < heart


def test_negation_stops_at_the_end_of_a_post():
    assert compound("not", "good")[1] == compound("good")[0]


def test_other_languages_are_told_from_english(demo):
    assert looks_english(demo["text"])
    assert not looks_english(pl.Series(["el servicio de hoy fue bastante lento pero amable"] * 30))
    assert not looks_english(pl.Series(["الخدمة كانت بطيئة جدا اليوم"] * 30))


def test_cleanings_of_the_same_tokens_keep_their_own_results():
    tokens, cleaning = tokenize(pl.Series(["Sooo GOOD"])), Cleaning()
    assert cleaning(tokens).to_lists() == [["soo", "good"]]
    cleaning.lower_case = False
    assert cleaning(tokens).to_lists() == [["Soo", "GOOD"]]
    assert Cleaning()(tokens).to_lists() == [["soo", "good"]]
