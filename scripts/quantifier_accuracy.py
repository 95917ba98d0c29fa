"""Our quantifiers beside QuaPy's, with its usual classifier and with our probabilities."""

from collections import defaultdict

import numpy as np
import torch
from common import classified, header, row
from quapy.method import aggregative
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from sqdl.evaluation import measures, protocols
from sqdl.evaluation.samples import Samples
from sqdl.experiments.build import named_quantifier

SEEDS = range(3)
METHODS = {"cc": "CC", "pcc": "PCC", "acc": "ACC", "pacc": "PACC", "emq": "EMQ", "kdey": "KDEyML"}
BINARY = {"smm": "SMM", "hdy": "HDy", "dys": "DyS"}
THRESHOLDS = {"max": "MAX", "x": "X", "t50": "T50", "ms": "MS", "ms2": "MS2"}
FURTHER = {"kdey_hd": "KDEyHD", "kdey_cs": "KDEyCS", "edy": "EDy"}  # EDy needs `quadprog`
QUAPY_NAMES = METHODS | BINARY | THRESHOLDS | FURTHER


def quapy_quantifier(name, probabilities, labels, **settings):
    """A QuaPy method fitted on held-out probabilities, and how it wants a post's answer."""
    classes = probabilities.shape[1]
    placeholder = LogisticRegression().fit(np.eye(classes), range(classes))
    method = getattr(aggregative, QUAPY_NAMES[name])(placeholder, fit_classifier=False, **settings)

    def answers(probabilities):
        if name in THRESHOLDS:
            return probabilities[:, 1]
        return probabilities.argmax(1) if name in ("cc", "acc") else probabilities

    method._check_init_parameters()  # as its `fit` would
    method.aggregation_fit(answers(probabilities), labels)
    method.train_prevalence = np.bincount(labels) / len(labels)
    return method, answers


def quapy_best(held, labels, test, samples, error):
    """The least error of its methods, picked on the test set, which favours QuaPy."""
    found = []
    for name in METHODS | (BINARY if test.shape[1] == 2 else {}):
        method, answers = quapy_quantifier(name, held, labels)
        parts = samples.posts.split(samples.sizes.tolist())
        found.append(
            (error(np.array([method.aggregate(answers(test[p.numpy()])) for p in parts])), name)
        )
    return min(found)


def tfidf_probabilities(corpus):
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    train, labels = vectorizer.fit_transform(corpus.train["text"]), corpus.train["label"].to_numpy()
    for weights in (None, "balanced"):
        classifier = LogisticRegression(class_weight=weights, solver="newton-cg")
        held = cross_val_predict(classifier, train, labels, method="predict_proba")
        yield (
            held,
            labels,
            classifier.fit(train, labels).predict_proba(vectorizer.transform(corpus.test["text"])),
        )


def compare(data, protocol, seed, results):
    corpus, heldout, test = classified(f"data={data}", f"seed={seed}")
    by_group = Samples.from_groups(torch.from_numpy(test.groups))
    samples = (
        by_group if protocol == "group" else protocols.app(test.labels.numpy(), 200, 100, seed)
    )
    true = samples.shares(test.labels, test.classes)

    def error(shares):
        return float(
            (measures.emd if corpus.ordered else measures.ae)(true, torch.as_tensor(shares)).mean()
        )

    for name in ("group_calibrated", "pacc", "emq"):
        ours = named_quantifier(name)
        ours.fit(heldout)
        results[name].append((error(ours.aggregate(ours.evidence(test), samples)), ""))
    if protocol == "app" or seed == 0:  # an official split does not change with the seed
        own = [quapy_best(*scored, samples, error) for scored in tfidf_probabilities(corpus)]
        results["QuaPy"].append(min(own))
        held, scored = (part.probabilities.double().numpy() for part in (heldout, test))
        results["QuaPy, our classifier"].append(
            quapy_best(held, heldout.labels.numpy(), scored, samples, error)
        )


if __name__ == "__main__":
    columns = ["QuaPy", "QuaPy, our classifier", "pacc", "emq", "group_calibrated"]
    header("data", *columns)
    for data, protocol in [
        ("semeval2017_topics", "group"),
        ("semeval2017_ordinal", "group"),
        ("sanders", "app"),
    ]:
        results = defaultdict(list)
        for seed in SEEDS:
            compare(data, protocol, seed, results)
        cells = [zip(*results[column], strict=True) for column in columns]
        row(
            f"{data}, {protocol}",
            *(f"{np.mean(errors):.3f} {'/'.join(sorted(set(names)))}" for errors, names in cells),
        )
