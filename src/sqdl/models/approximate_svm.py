"""An RBF SVM for many posts: a linear one on Nystroem's approximation of the kernel."""

from dataclasses import dataclass

import numpy as np

from sqdl.features.base import Matrix
from sqdl.models.conversion import after_nystroem
from sqdl.models.fitted import Kernel


@dataclass
class ApproximateSvm:
    C: float
    class_weight: str | None
    gamma: float
    components: int

    def fit(
        self, inputs: Matrix, labels: np.ndarray, seed: int, weights: np.ndarray | None
    ) -> Kernel:
        from sklearn.kernel_approximation import Nystroem
        from sklearn.utils.class_weight import compute_sample_weight

        # Alike posts make the kernel singular, and inverting it would magnify float32's rounding.
        kernel = Nystroem(gamma=self.gamma, n_components=self.components, random_state=seed)
        mapped = np.column_stack([kernel.fit_transform(inputs.astype(float)), np.ones(len(labels))])
        costs = self.C * compute_sample_weight(self.class_weight, labels)
        signs = np.where(labels[:, None] == np.unique(labels), 1, -1)
        signs = signs[:, 1:] if signs.shape[1] == 2 else signs
        found = _squared_hinge(mapped, signs, costs if weights is None else costs * weights)
        return after_nystroem(kernel, found[:-1], found[-1])


def _squared_hinge(rows: np.ndarray, signs: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """LinearSVC's solution for each column of `signs`. LinearSVC is far slower on dense rows.

    `rows` is overwritten.
    """
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import minimize

    scale = np.sqrt(2 * costs)[:, None]
    rows *= scale
    # The search runs in coordinates that make the loss round while all posts are in the margin.
    root = cholesky(rows.T @ rows + np.eye(rows.shape[1]))

    def coefficients(point: np.ndarray) -> np.ndarray:
        return solve_triangular(root, point.reshape(len(root), -1), check_finite=False)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        own = coefficients(point)
        slack = (scale - signs * (rows @ own)).clip(min=0)
        slope = own - ((signs * slack).T @ rows).T
        value = (np.square(own).sum() + np.square(slack).sum()) / 2
        return value, solve_triangular(root, slope, trans="T", check_finite=False).ravel()

    start = np.zeros(len(root) * signs.shape[1])
    return coefficients(minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-7).x)
