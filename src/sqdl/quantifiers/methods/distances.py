"""Match the distribution of a sample's probabilities to a mixture of the classes', with no bins."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.quasirandom import SobolEngine

from sqdl.components import saved
from sqdl.errors import require_range
from sqdl.evaluation.samples import Samples, block_cells
from sqdl.quantifiers.base import Classified, Evidence, Heldout, Quantifier, normalised
from sqdl.quantifiers.methods.likelihood import KDEy, class_points, relative_log_density
from sqdl.quantifiers.simplex import HELLINGER, SQUARED, TINY, match

_SAMPLES_AT_ONCE = 8_192  # each has a density at every reference point, so this bounds memory


@dataclass
class KDEyHD(KDEy, id="kdey_hd"):
    """Minimises the Hellinger distance between kernel densities (Moreo et al. 2025).

    The integral is a sum over `points` reference points for each class. They are drawn from the
    classes' densities with a Sobol sequence, which needs fewer than random draws do.
    """

    points: int = 1_024

    references_: Tensor = saved()
    log_density_: Tensor = saved()  # of the mixture that the references were drawn from
    profiles_: Tensor = saved()

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("quantifier.points", self.points, 16, 16_384)

    def fit(self, heldout: Heldout) -> None:
        super().fit(heldout)
        sobol = SobolEngine(1 + heldout.classes, scramble=True, seed=heldout.seed)
        references = []
        for label, kernels in enumerate(self.kernels_):
            uniform = sobol.draw(int(self.points)).clamp(1e-6, 1 - 1e-6).to(kernels)
            in_order = kernels[kernels[:, label].argsort(stable=True)]
            centres = in_order[(uniform[:, 0] * len(kernels)).long()]
            references.append(centres + self.bandwidth * torch.special.ndtri(uniform[:, 1:]))
        self.references_ = torch.cat(references)
        logs = torch.stack(
            [relative_log_density(self.references_, k, self.bandwidth) for k in self.kernels_]
        )
        self.log_density_ = logs.logsumexp(0)
        self.profiles_ = normalised((logs - self.log_density_).exp())

    def describe(self, posts: Classified) -> Tensor:
        return posts.probabilities.float()

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        shares = []
        for sizes, start in zip(
            samples.sizes.split(_SAMPLES_AT_ONCE), samples.starts[::_SAMPLES_AT_ONCE], strict=True
        ):
            entries = samples.posts[int(start) : int(start + sizes.sum())]
            distinct, posts = entries.unique(return_inverse=True)
            densities = self._densities(evidence.described[distinct], Samples(posts, sizes))
            shares.append(match(self.profiles_, densities, HELLINGER, self.start_))
        return torch.cat(shares)

    def _densities(self, points: Tensor, samples: Samples) -> Tensor:
        """Return each sample's density at the references, relative to theirs and summing to 1."""
        scaled = points / self.bandwidth**2
        offset = -(points * scaled).sum(1, keepdim=True) / 2
        columns = max(1, 4 * block_cells(points) // len(points))
        parts = [
            samples.mean(torch.addmm(offset, scaled, references.T).sub_(log_density).exp_())
            for references, log_density in zip(
                self.references_.to(points).split(columns),
                self.log_density_.to(points).split(columns),
                strict=True,
            )
        ]
        return normalised(torch.cat(parts, dim=1) + TINY**2)


@dataclass
class KDEyCS(KDEy, id="kdey_cs"):
    """Minimises the Cauchy-Schwarz divergence between kernel densities (Moreo et al. 2025).

    That divergence measures the angle between two densities. The mixture at the least angle is
    the non-negative least-squares fit to the sample's density, scaled to sum to 1.
    """

    gram_: Tensor = saved()  # the inner products of the classes' densities

    def fit(self, heldout: Heldout) -> None:
        super().fit(heldout)
        self.gram_ = torch.stack([self._products(kernels).mean(0) for kernels in self.kernels_])

    def describe(self, posts: Classified) -> Tensor:
        return self._products(posts.probabilities.float())

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        products = samples.mean(evidence.described)
        gram, start = self.gram_.to(products), self.start_.to(products)
        profiles, targets = _as_least_squares(gram, products)
        # No density is negative, so the weights sum to at most this. Scaled by it they fit on the
        # simplex, where a further class with a profile of zero takes up the rest.
        largest_sum = targets.norm(dim=1, keepdim=True) * gram.diagonal().reciprocal().sum().sqrt()
        with_slack = torch.cat([profiles, torch.zeros_like(profiles[:1])])
        halves = torch.cat([start, start.new_ones(1)]) / 2
        weights = match(with_slack, targets / largest_sum.clamp(min=TINY**4), SQUARED, halves)
        return normalised(weights[:, :-1] + TINY * start)

    def _products(self, points: Tensor) -> Tensor:
        """Return the inner product of each point's kernel with each class's density."""
        width = math.sqrt(2) * self.bandwidth  # of two Gaussians convolved
        logs = [relative_log_density(points, k.to(points), width) for k in self.kernels_]
        own_term = points.double().square().sum(1, keepdim=True) / (2 * width**2)
        return (torch.stack(logs, dim=1) - own_term).exp()


@dataclass
class EDy(Quantifier, id="edy"):
    """Minimises the energy distance, with Manhattan distances (Castaño et al. 2024).

    With d the mean distances from the sample to each class, and D those between the classes,
    the shares p minimise 2 p·d - pᵀDp.
    """

    sorted_: list[Tensor] = saved()  # each class's probabilities, with each column in order
    distances_: Tensor = saved()
    start_: Tensor = saved()

    def fit(self, heldout: Heldout) -> None:
        points = class_points(heldout)
        self.start_ = heldout.shares()
        self.sorted_ = [own.T.contiguous().sort().values for own in points]
        self.distances_ = torch.stack([self._mean_distances(own).mean(0) for own in points])

    def describe(self, posts: Classified) -> Tensor:
        return self._mean_distances(posts.probabilities)

    def aggregate(self, evidence: Evidence, samples: Samples) -> Tensor:
        to_classes = samples.mean(evidence.described)
        between = self.distances_.to(to_classes)
        # Centred, the negated distances are inner products, as in classical scaling.
        centring = torch.eye(len(between)).to(between) - 1 / len(between)
        gram, products = -centring @ between @ centring, (between.mean(0) - to_classes) @ centring
        return match(*_as_least_squares(gram, products), SQUARED, self.start_)

    def _mean_distances(self, points: Tensor) -> Tensor:
        """Return each point's mean distance to each class, from running sums instead of pairs."""
        columns, distances = points.T.double().contiguous(), []
        for own in (each.to(columns) for each in self.sorted_):
            count, below = own.shape[1], torch.searchsorted(own, columns)
            sums = torch.nn.functional.pad(own.cumsum(1), (1, 0))
            totals = columns * (2 * below - count) + sums[:, -1:] - 2 * sums.gather(1, below)
            distances.append(totals.sum(0) / count)
        return torch.stack(distances, dim=1)


def _as_least_squares(gram: Tensor, products: Tensor) -> tuple[Tensor, Tensor]:
    """Return profiles and targets that have these inner products with the profiles."""
    values, vectors = torch.linalg.eigh((gram + gram.T) / 2)
    # Directions in which the classes differ only by rounding error are left out.
    is_real = values > (1e-7 * values[-1]).clamp(min=TINY)
    roots = values.clamp(min=TINY).sqrt()
    vectors = vectors * is_real
    return vectors * roots, products @ vectors / roots
