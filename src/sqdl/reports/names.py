"""Options and scores under the names that a paper gives them."""

from pathlib import PurePath
from typing import Any

from sqdl.evaluation import measures

_IN_CAPITALS = """
cc pcc acc pacc emq smm ms ms2 max t50 x oqt svm rnn dbn mlp nb dt rf knn hfe hcr
"""
_OPTIONS = {name: name.upper() for name in _IN_CAPITALS.split()} | {
    "group_calibrated": "Group-calibrated",
    "hdy": "HDy",
    "hdx": "HDx",
    "dys": "DyS",
    "edy": "EDy",
    "kdey": "KDEy-ML",
    "kdey_hd": "KDEy-HD",
    "kdey_cs": "KDEy-CS",
    "quanet": "QuaNet",
    "readme": "ReadMe",
    "logreg": "LR",
    "linear_svm": "Linear SVM",
    "cnn_lstm": "CNN-LSTM",
    "adaboost": "AdaBoost",
    "tfidf": "TF-IDF",
    "bow": "BoW",
    "glove": "GloVe",
    "sts_gold": "STS-Gold",
}
_PROTOCOLS = {"natural": "whole set", "group": "per group", "grid": "grid"}
_PARTS = {"val": "Val.", "test": "Test"}


def readable_settings(settings: dict[str, Any]) -> str:
    """Return `model=svm model.C=3` as "SVM, C=3"."""
    last_words = [key.rpartition(".")[2] for key in settings]
    parts = []
    for (key, value), last in zip(settings.items(), last_words, strict=True):
        if key == "data" and "data.path" in settings:
            continue  # the file's name says more
        if key == "data.path":
            parts.append(PurePath(str(value)).name)
        elif key in ("data", "features", "model", "quantifier"):
            parts.append(_option(str(value)))
        else:
            parts.append(f"{last if last_words.count(last) == 1 else key}={value}")
    return ", ".join(parts)


def readable_metric(key: str) -> str:
    """Return `test/app/rae` as "Test RAE (APP)"."""
    *start, measure = key.split("/")
    words = []
    if start[:1] == ["compare"]:
        words, start = [_option(start[1])], start[2:]
    if start and start[0] in _PARTS:
        words.append(_PARTS[start.pop(0)])
    words.append(measure.upper() if measure in (*measures.ALL, "f1") else measure)
    words += [f"({_PROTOCOLS.get(protocol, protocol.upper())})" for protocol in start]
    return " ".join(words)


def _option(name: str) -> str:
    spaced = name.replace("semeval", "SemEval-").replace("_", " ").replace("- ", " ")
    return _OPTIONS.get(name, spaced[:1].upper() + spaced[1:])
