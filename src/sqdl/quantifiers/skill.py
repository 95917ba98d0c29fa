"""Tell whether a classifier knows enough for its answers to be amplified."""

from sqdl.quantifiers.base import Heldout

# A correction's error has a variance of about p(1 - p) / evidence. At this much evidence that is
# still as large as the usual differences between groups, of about ten points.
_HALF_EVIDENCE = 20.0


def reliability(heldout: Heldout) -> float:
    """Return a number from 0 for a classifier that knows nothing, to 1.

    It grows with the log likelihood ratio of the held-out labels, under the classifier's
    recalibrated answers against the guess that every post has the overall shares.
    """
    answers = heldout.recalibration(heldout.probabilities).gather(1, heldout.labels[:, None])[:, 0]
    guesses = heldout.shares()[heldout.labels]
    evidence = max(0.0, float((answers.clamp(min=1e-9) / guesses).log().sum()))
    return evidence**2 / (evidence**2 + _HALF_EVIDENCE**2)
