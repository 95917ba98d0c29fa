"""Every features option and model, from text, beside the plain code for the same job.

Name some options to time only those. A ratio is the plain code's time divided by ours.
Encoders have scripts/encoder_speed.py.
"""

import os
import re
import sys
import tempfile
from unittest import mock

import numpy as np
from common import TOKEN, experiment, generated_posts, header, in_turns, row, times
from gensim.models import KeyedVectors, Word2Vec
from network_speed import best_textbook, glove, measure
from network_speed import ours as our_network
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.kernel_approximation import Nystroem
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler
from sklearn.svm import LinearSVC
from textblob.en import tag
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from sqdl.data.corpus import Corpus
from sqdl.hardware import own_threads, single_blas_thread
from sqdl.models.approximate_svm import ApproximateSvm
from sqdl.models.estimators import fit_estimator
from sqdl.text.posts import Posts
from sqdl.training.data_module import PostData
from sqdl.training.trainer import assemble

VADER = SentimentIntensityAnalyzer()
SCRATCH = tempfile.TemporaryDirectory()
SHORTER = {
    "rf": ["model.n_estimators=10"],
    "adaboost": ["model.n_estimators=10"],
    "svm": ["model.components=300"],
}


def tfidf(longest=2):
    return TfidfVectorizer(
        ngram_range=(1, longest), min_df=2, sublinear_tf=True, token_pattern=TOKEN, dtype=np.float32
    )


def counts(longest=1, **settings):
    return CountVectorizer(ngram_range=(1, longest), min_df=2, token_pattern=TOKEN, **settings)


def per_post(function):
    return FunctionTransformer(lambda texts: np.array([function(text) for text in texts]))


def handcrafted(text):
    tags, words = [kind for _, kind in tag(text.lower())], text.lower().split()
    patterns = [
        r"[:;]-?\)",
        r":-?\(",
        r"[$%&*]",
        r"\bwh\w+",
        r"\?",
        "!",
        r"\b[A-Z]{2,}",
        '".*?"',
        "@",
        "http",
        "#",
        "^RT",
    ]
    return [
        VADER.polarity_scores(text)["compound"],
        *(sum(sign * VADER.lexicon.get(word, 0) > 0 for word in words) for sign in (1, -1)),
        *(sum(kind.startswith(start) for kind in tags) for start in ("NN", "PRP", "VB", "JJ")),
        *(len(re.findall(pattern, text)) for pattern in patterns),
    ]


class MeanVector(FunctionTransformer):
    def __init__(self, path=None):
        super().__init__()
        self.path = path

    def fit(self, texts, labels=None):
        if self.path and self.path.endswith(".kv"):
            self.vectors_ = KeyedVectors.load(self.path)
        elif self.path:
            self.vectors_ = KeyedVectors.load_word2vec_format(self.path, no_header=True)
        else:  # one worker, like ours: only then does gensim repeat its results
            posts = [re.findall(TOKEN, text.lower()) for text in texts]
            self.vectors_ = Word2Vec(posts, min_count=2, epochs=3, workers=1).wv
        return self

    def transform(self, texts):
        mean = self.vectors_.get_mean_vector
        return np.array(
            [mean(re.findall(TOKEN, text.lower()), pre_normalize=False) for text in texts]
        )


def plain_features():
    yield "bow", [], counts
    yield "ngram", [], lambda: counts(3)
    yield "tfidf", [], tfidf
    yield (
        "hybrid",
        [],
        lambda: make_union(tfidf(), per_post(lambda text: [*VADER.polarity_scores(text).values()])),
    )
    yield "handcrafted", [], lambda: per_post(handcrafted)
    yield "glove, first run", [], lambda: MeanVector(os.environ["SQDL_GLOVE"])
    glove().save(parsed := f"{SCRATCH.name}/glove.kv")
    yield "glove, parsed before", [], lambda: MeanVector(parsed)
    yield "word2vec", ["features.epochs=3"], MeanVector
    vectors = make_pipeline(MeanVector(), MinMaxScaler(), FunctionTransformer(sparse.csr_matrix))
    hfe = make_pipeline(make_union(tfidf(1), counts(), vectors), SelectKBest(chi2, k=3000))
    yield "hfe", ["+features.features.parts.word2vec.epochs=3"], lambda: hfe


def report(name, repeats, ours, theirs):
    """Each side is a function that trains, and returns one that predicts."""
    (our_model, training), (their_model, their_training) = in_turns([ours, theirs], repeats)
    (_, predicting), (_, their_predicting) = in_turns([our_model, their_model], max(repeats, 2))
    ratios = times(their_training / training), times(their_predicting / predicting)
    row(name, training, ratios[0], predicting, ratios[1])


def compare_features(name, overrides, plain, train, new, repeats):
    def ours():
        features, posts = experiment_features, Posts(train)
        empty = {"SQDL_CACHE_DIR": tempfile.mkdtemp(dir=SCRATCH.name)}
        with mock.patch.dict(os.environ, empty if "first run" in name else {}):
            features.fit(posts, 0)
        features.to_vectors(posts)
        return lambda: features.to_vectors(Posts(new))

    def theirs():
        features = plain()
        features.fit_transform(train["text"].to_list(), train["label"].to_numpy())
        return lambda: features.transform(new["text"].to_list())

    experiment_features = experiment(f"features={name.split(',')[0]}", *overrides).features
    report(f"features={name}", repeats, ours, theirs)


def compare_estimator(name, train, new, repeats):
    setup, labels = (
        experiment(f"model={name}", "features=tfidf", *SHORTER.get(name, [])),
        train["label"].to_numpy(),
    )

    def ours():
        posts = Posts(train)
        setup.features.fit(posts, 0)
        vectors = setup.features.to_vectors(posts)
        with single_blas_thread():
            classifier = fit_estimator(setup.model.build(vectors), vectors, labels, 0)
        return lambda: classifier.predict(setup.features.to_vectors(Posts(new)))

    def theirs():
        vectorizer = tfidf()
        vectors = vectorizer.fit_transform(train["text"].to_list())
        classifier = setup.model.build(vectors)
        if isinstance(classifier, ApproximateSvm):
            kernel = Nystroem(gamma=classifier.gamma, n_components=classifier.components)
            classifier = make_pipeline(kernel, LinearSVC(C=classifier.C, dual=False, tol=1e-3))
        classifier.fit(vectors, labels)
        score = getattr(classifier, "predict_proba", None) or classifier.decision_function
        return lambda: score(vectorizer.transform(new["text"].to_list()))

    report(f"model={name}", repeats, ours, theirs)


def compare_perceptron(name, train, new):
    epochs = 5 if len(train) < 10_000 else 1
    extra = ["model.pretrain_epochs=1"] * (name == "dbn")
    setup = experiment(
        f"model={name}", "features=bow", "cache=false", f"trainer.max_epochs={epochs}", *extra
    )
    setup.trainer.lightning = {"limit_val_batches": 0}
    setup.trainer.validation_size = 0.01
    numbered = train.with_row_index("family")

    def ours():
        data = PostData(setup, Corpus(numbered, numbered[:9], list("abc"), False, []))
        module, trainer = assemble(data, [], False, tempfile.mkdtemp())
        trainer.callbacks.clear()
        with own_threads():
            trainer.fit(module, datamodule=data)
        return lambda: setup.model.predict(data.prepared.features.to_vectors(Posts(new)))

    def theirs():
        sizes, batch = setup.model.hidden_sizes, setup.model.batch_size
        vectorizer = counts(
            dtype=np.float32, **{"binary": True, "max_features": 2_000} if extra else {}
        )
        vectors = vectorizer.fit_transform(train["text"].to_list())
        visible = vectors[:20_000]
        for size in sizes if extra else []:
            visible = BernoulliRBM(size, n_iter=1, batch_size=batch).fit_transform(visible)
        network = MLPClassifier(sizes, batch_size=batch, max_iter=epochs).fit(
            vectors, train["label"].to_numpy()
        )
        return lambda: network.predict_proba(vectorizer.transform(new["text"].to_list()))

    report(f"model={name}", 5 if len(train) < 10_000 else 1, ours, theirs)


def chosen(*names):
    return [name for name in names if name in sys.argv[1:] or not sys.argv[1:]]


for size in (2_000, 50_000):
    named = generated_posts(size + min(size, 10_000)).select("text", "label")
    posts = named.with_columns(named["label"].rank("dense").cast(int) - 1)
    train, new, repeats = posts[:size], posts[size:], 5 if size < 10_000 else 1
    header(f"{size:,} posts", "train (s)", "vs plain", f"predict {len(new):,} (s)", "vs plain")
    for name, overrides, plain in plain_features():
        if chosen(name.split(",")[0]):
            compare_features(name, overrides, plain, train, new, repeats)
    for name in chosen("logreg", "linear_svm", "svm", "nb", "dt", "rf", "adaboost", "knn"):
        compare_estimator(name, train, new, repeats)
    for name in chosen("mlp", "dbn"):
        compare_perceptron(name, train, new)
    with tempfile.TemporaryDirectory() as folder:
        named[:size].write_parquet(f"{folder}/train.parquet")
        named[size:].write_parquet(f"{folder}/new.parquet")
        files = [
            "data=file",
            f"data.path={folder}/train.parquet",
            f"data.test_path={folder}/new.parquet",
        ]
        for name in chosen("rnn", "cnn_lstm"):
            job = name, files, 5 if size < 10_000 else 1
            theirs, ours = best_textbook(*job), measure(our_network, *job)
            row(
                f"model={name}",
                ours[0],
                times(theirs[0] / ours[0]),
                ours[1],
                times(theirs[1] / ours[1]),
            )
