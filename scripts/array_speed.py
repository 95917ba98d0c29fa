"""`sqdl.quantifier` beside QuaPy on the same probabilities: in a loop over samples, and in a batch.

QuaPy has its default settings, and its `aggregate` gets answers that are already in the form that
it wants. Ours checks its input at every call. Both sides have one thread, take turns, and are timed
by the CPU time of their best turn, so that other work on the machine matters little.
"""

import argparse
import time
import warnings

import numpy as np
import torch
from common import classified, header, row, times
from quantifier_accuracy import BINARY, FURTHER, METHODS, THRESHOLDS, quapy_quantifier
from threadpoolctl import threadpool_limits

import sqdl
from sqdl import measures, protocols
from sqdl.quantifiers.base import normalised

SAMPLES, SIZE, TURNS = 1_000, 100, 5
LOOP_SECONDS = 0.1  # the loops get as many of the samples as QuaPy finishes in this time
LOOP_LEAST = 3


def cpu_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def measure(name, held, labels, test, drawn):
    ours = sqdl.quantifier(name).fit(held, labels)
    theirs, answers = quapy_quantifier(name, held, labels)
    their_samples, our_samples = answers(test)[drawn.rows], test[drawn.rows]
    once = min(cpu_seconds(lambda: theirs.aggregate(their_samples[0])) for _ in range(2))
    count = int(np.clip(LOOP_SECONDS / max(once, 1e-6), LOOP_LEAST, SAMPLES))
    works = [
        lambda: [theirs.aggregate(sample) for sample in their_samples[:count]],
        lambda: [ours.predict(sample) for sample in our_samples[:count]],
        lambda: ours.predict(test, drawn.rows),
    ]
    seconds = np.min([[cpu_seconds(work) for work in works] for _ in range(TURNS)], axis=0)
    quapy_call, call, in_batch = 1e6 * seconds / [count, count, SAMPLES]
    shares = ours.predict(test, drawn.rows)
    difference = np.abs(shares[:count] - np.array(works[0]())).max()
    return [
        float(measures.ae(drawn.shares, shares).mean()),
        f"{difference:.4f} ({count:,})",
        f"{quapy_call:,.0f}",
        f"{call:,.0f}",
        times(quapy_call / call),
        times(quapy_call / in_batch),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*METHODS, *BINARY, *THRESHOLDS, *FURTHER])
    parser.add_argument("--data", default="semeval2016_topics")
    arguments = parser.parse_args()
    _, heldout, test = classified(f"data={arguments.data}")
    torch.set_num_threads(1)
    threadpool_limits(1)
    warnings.simplefilter("ignore")
    held, new = (normalised(part.probabilities.double()).numpy() for part in (heldout, test))
    drawn = protocols.app(test.labels.numpy(), SAMPLES, SIZE)
    print(f"{len(held):,} held-out posts, {len(new):,} test posts, {held.shape[1]} classes")
    header(
        "quantifier",
        "AE",
        "largest difference (samples)",
        "QuaPy, µs a call",
        "sqdl, µs a call",
        "speed in a loop",
        "speed in a batch",
    )
    for name in arguments.names:
        if held.shape[1] > 2 and name in BINARY | THRESHOLDS:
            continue  # QuaPy has these for two classes only
        row(f"`{name}`", *measure(name, held, heldout.labels.numpy(), new, drawn))
