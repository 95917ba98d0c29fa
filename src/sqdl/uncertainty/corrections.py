"""The corrections once labels are seen: a mixture over how wrong the model is in general."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sqdl.uncertainty.labels import Labels
from sqdl.uncertainty.laplace import Laplace, Regression, softmax
from sqdl.uncertainty.prior import Prior, Rows, Term, design
from sqdl.uncertainty.variances import CELL_SCALES

# Factors of the prior variances, and their chances. The heavy tails let labels overrule a model.
_FILE_SCALES = {0.3: 0.25, 1.0: 0.55, 3.0: 0.18, 15.0: 0.02}
_MAX_LABELS = 20_000  # more would only cost time; all still fix their own posts
_NOISE = 1 << 17


class Observed(NamedTuple):
    """Random labels as the regression takes them."""

    units: np.ndarray
    answers: np.ndarray
    sheets: np.ndarray
    sheet_deviations: np.ndarray

    @classmethod
    def of(cls, prior: Prior, labels: Labels | None) -> "Observed | None":
        if labels is None or labels.random is None:
            return None
        random, model = labels.random, prior.model
        units = random.units
        # A label counts by the posts that it stands for, beside those of its own sheet and cell.
        _, alike = np.unique([prior.rows(units).cells, random.sheets], axis=1, return_inverse=True)
        weights = random.stands_for.astype(float)
        weights *= (np.bincount(alike, weights) / np.bincount(alike, weights**2))[alike]
        # Where most posts were passed over, the labels may have been picked by their class.
        passed_over = model.gaps * random.gaps**2
        deviations = np.sqrt(model.drift * random.drifted + passed_over)
        every = slice(None, None, len(units) // _MAX_LABELS + 1)
        columns = (
            units,
            labels.answers[labels.of_unit[units]] * weights[:, None],
            random.sheets,
            deviations,
        )
        return cls(*(column[every] for column in columns))


class Corrections:
    def __init__(
        self,
        prior: Prior,
        columns: int,
        observed: Observed | None,
        scales: np.ndarray | None = None,
    ):
        """`scales` fixes the factors of the file's and the cells' variances."""
        self.observed, self._prior, self._columns = observed, prior, columns
        self._scales = np.array(
            [*product(_FILE_SCALES, CELL_SCALES)] if scales is None else [scales]
        )
        chances = np.outer([*_FILE_SCALES.values()], [*CELL_SCALES.values()]).ravel()
        self._chances = chances if scales is None else np.ones(1)
        _, self._shared, count = prior.terms(prior.rows(np.arange(1)), columns)
        self._mean, self._informed = np.zeros(count), np.zeros(0, dtype=int)
        self._fits: list[Laplace] = []
        self._irrelevant = None
        if columns > prior.shares.shape[1]:
            self._irrelevant = 1e-9  # posts picked by hand say nothing of the others
        if observed is not None:
            found = observed.answers.sum(0)
            self._irrelevant = self._irrelevant and (found[-1] + 0.1) / (found.sum() + 1)
            self._fit(observed)

    def expecting(self, units: np.ndarray, answers: np.ndarray) -> "Corrections":
        """As if these units had been labelled as expected, which says nothing of the scales."""
        observed = Observed(units, answers, np.zeros(len(units), dtype=int), np.zeros(len(units)))
        if self.observed is not None:
            observed = Observed(*map(np.concatenate, zip(self.observed, observed, strict=True)))
        return Corrections(self._prior, self._columns, observed, self._chances @ self._scales)

    def logits(self, rows: Rows) -> np.ndarray:
        """Under the mean of the corrections."""
        logits = self._prior.logits(rows, self._irrelevant)
        for term in self._prior.terms(rows, self._columns)[0] if self._fits else []:
            logits += term.values * self._mean[term.columns]
        return logits

    def sampler(self, count: int, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
        """A function from unknowns to `count` draws of each, less its mean."""
        component = np.searchsorted(self._chances.cumsum(), (np.arange(count) + 0.5) / count)
        deviations = np.sqrt(self._scales[component].T, dtype=np.float32)
        # Unknowns that no label touches read stretches of one stream, which takes no memory.
        noise = sliding_window_view(rng.standard_normal(_NOISE + count, dtype=np.float32), count)
        starts = rng.integers(_NOISE, size=len(self._mean))
        place = np.full(len(self._mean), -1)
        place[self._informed] = np.arange(len(self._informed))
        informed = np.zeros((len(self._informed), count), dtype=np.float32)
        for index, fit in enumerate(self._fits):
            own = component == index
            drawn = fit.draw(own.sum(), rng)[: len(informed)]
            informed[:, own] = drawn - self._mean[self._informed, None]

        def draws(unknowns: np.ndarray) -> np.ndarray:
            drawn = noise[starts[unknowns]] * deviations[(unknowns >= self._shared).astype(int)]
            known = place[unknowns] >= 0
            drawn[known] = informed[place[unknowns[known]]]
            return drawn

        return draws

    def _fit(self, observed: Observed) -> None:
        rows, count = self._prior.rows(observed.units), len(self._mean)
        sheets = count + self._columns * observed.sheets[:, None] + np.arange(self._columns)
        terms = self._prior.terms(rows, self._columns)[0]
        terms.append(Term(observed.sheet_deviations[:, None], sheets))
        matrix, unknowns = design(terms, *observed.answers.shape)
        # A sheet's own offsets touch many labels, so they go last.
        order = np.argsort(unknowns >= count, kind="stable")
        matrix, unknowns = matrix[:, order], unknowns[order]
        regression = Regression(
            matrix, self._prior.logits(rows, self._irrelevant), observed.answers
        )
        mode = np.zeros(len(unknowns))
        for file, cell in self._scales:
            variances = np.where(unknowns < self._shared, file, cell)
            self._fits.append(regression.fit(variances, mode))
            mode = self._fits[-1].mode
        logs = np.log(self._chances) + [fit.evidence for fit in self._fits]
        self.log_evidence = float(np.logaddexp.reduce(logs))
        self._chances, self._informed = softmax(logs, axis=0), unknowns[unknowns < count]
        mean = self._chances @ [fit.mode for fit in self._fits]
        self._mean[self._informed] = mean[: len(self._informed)]
