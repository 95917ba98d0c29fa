"""Every quantifier's error and speed, beside QuaPy's on the same inputs where it has the method.

Both sides start from classified posts, as with QuaPy's `aggr_speedup`, then draw samples with their
own protocol and estimate each. Both have one thread, since QuaPy's evaluation is serial, and both
take the best of the same number of repeats. Errors are compared on the same samples.
"""

import contextlib
import io
import sys
import tempfile

import numpy as np
import quapy
import torch
from common import classified, header, in_turns, row, timed, times
from quantifier_accuracy import QUAPY_NAMES, quapy_quantifier
from quapy.classification.methods import LowRankLogisticRegression
from quapy.data import LabelledCollection
from quapy.method import aggregative, meta, non_aggregative
from quapy.protocol import UPP
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from sqdl.evaluation import measures, protocols
from sqdl.evaluation.samples import Samples
from sqdl.experiments.build import named_quantifier, options

SAMPLES, SIZE = 5_000, 100
REPEATS = 7
QUAPY_SECONDS = 0.2  # it gets as many of the samples as fit in this time
QUAPY_LEAST = 10
FASTEST = {name: {"solver": "exact-cc", "method": "inversion"} for name in ("acc", "pacc")}


def quapy_readme(ours, fit_on, labels, vectors):
    """Its `predict` crashes in 0.2.3, so this calls the step that `predict` averages."""
    method = non_aggregative.ReadMe(bootstrap_trials=1).fit(fit_on, labels)
    subsets = ours.subsets_.numpy()
    return lambda rows: np.mean(
        [method._quantify_iteration(fit_on[:, s], labels, vectors[rows][:, s]) for s in subsets],
        axis=0,
    )


def quapy_estimator(name, ours, heldout, test):
    """A function from a sample's rows to QuaPy's shares, or None."""
    labels = heldout.labels.numpy()
    if name in QUAPY_NAMES:
        held = heldout.probabilities.double().numpy()
        method, answers = quapy_quantifier(name, held, labels, **FASTEST.get(name, {}))
        scored = answers(test.probabilities.double().numpy())
        return lambda rows: method.aggregate(scored[rows])
    fit_on, vectors = heldout.vectors(), test.vectors()
    if name in ("hdx", "readme"):  # it needs dense input, so it gets the columns that we chose
        fit_on, vectors = (part[:, ours.binning_.chosen_].toarray() for part in (fit_on, vectors))
    if name == "hdx":
        method = non_aggregative.DMx(nbins=ours.bins)
    elif name == "readme":
        return quapy_readme(ours, (fit_on > 0).astype(int), labels, (vectors > 0).astype(int))
    elif name == "ensemble":
        member = aggregative.PACC(LogisticRegression(solver="newton-cg"), **FASTEST["pacc"])
        method = meta.Ensemble(
            member, size=ours.size, red_size=ours.keep, max_sample_size=5_000, n_jobs=1
        )
    elif name == "quanet":
        quapy.environ["SAMPLE_SIZE"] = SIZE
        sizes = {"n_epochs": 3, "tr_iter_per_poch": 300, "va_iter_per_poch": 30}
        method = meta.QuaNet(
            LowRankLogisticRegression(), device="cpu", checkpointdir=tempfile.mkdtemp(), **sizes
        )
    else:
        return None
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        method.fit(fit_on, labels)
    return lambda rows: method.predict(vectors[rows])


def measure(name, heldout, test):
    labels, ours = test.labels.numpy(), named_quantifier(name)
    ours.fit(heldout)

    def evaluate():
        samples = protocols.app(labels, SAMPLES, SIZE, 0)
        return samples, ours.aggregate(ours.evidence(test), samples)

    (samples, shares), seconds = timed(evaluate, 3)
    topics, true = (
        Samples.from_groups(torch.from_numpy(test.groups)),
        samples.shares(test.labels, 2),
    )
    on_topics = measures.ae(
        topics.shares(test.labels, 2), ours.aggregate(ours.evidence(test), topics)
    )
    cells = [float(on_topics.mean()), float(measures.ae(true, shares).mean()), SAMPLES / seconds]
    if not (estimate := quapy_estimator(name, ours, heldout, test)):
        return [*cells, "", "", ""]

    rows = samples.posts.view(-1, SIZE).numpy()
    count = int(
        np.clip(QUAPY_SECONDS / timed(lambda: estimate(rows[0]), 2)[1], QUAPY_LEAST, SAMPLES)
    )
    protocol = UPP(LabelledCollection(np.arange(len(labels)), labels), SIZE, repeats=count)

    def evaluate_quapy():
        list(protocol())
        return np.array([estimate(one) for one in rows[:count]])

    (_, seconds), (theirs, their_seconds) = in_turns([evaluate, evaluate_quapy], REPEATS)
    cells[-1], rate = SAMPLES / seconds, count / their_seconds
    errors = [
        float(measures.ae(true[:count], torch.as_tensor(s)).mean())
        for s in (shares[:count], theirs)
    ]
    return [
        *cells,
        rate,
        times(SAMPLES / seconds / rate),
        f"{times(errors[0] / errors[1])} ({count:,})",
    ]


if __name__ == "__main__":
    _, heldout, test = classified("data=semeval2017_topics")
    torch.set_num_threads(1)
    threadpool_limits(1)
    header(
        "quantifier",
        "group AE",
        "app AE",
        "samples/s",
        "QuaPy's",
        "speed",
        "AE / QuaPy's (samples)",
    )
    for name in sys.argv[1:] or options("quantifier"):
        row(name, *measure(name, heldout, test))
