"""The Local Outlier Factor, differentiably."""

from __future__ import annotations

import torch
from torch import Tensor, nn


class LOFLoss(nn.Module):
    """The mean Local Outlier Factor of a batch: about 1 when no row stands apart.

    Parameters
    ----------
    n_neighbors : int, default=20
        Neighbours of each row, itself excluded. A smaller batch uses all of its other rows.
    epsilon : float, default=1e-8
        Keeps densities finite where rows coincide.

    Examples
    --------
    >>> import torch
    >>> from sklearn_fcx.nn import LOFLoss
    >>> square = torch.tensor([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
    >>> LOFLoss(n_neighbors=2)(square)
    tensor(1.)
    """

    def __init__(self, n_neighbors: int = 20, epsilon: float = 1e-8) -> None:
        super().__init__()
        if n_neighbors < 1:
            raise ValueError(f"n_neighbors is {n_neighbors}. Give 1 or more.")
        self.n_neighbors = n_neighbors
        self.epsilon = epsilon

    def pairwise_distances(self, x: Tensor) -> Tensor:
        """Measure the Euclidean distances between rows.

        Parameters
        ----------
        x : Tensor of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        Tensor of shape (n_rows, n_rows)
        """
        return torch.cdist(x, x, compute_mode="donot_use_mm_for_euclid_dist")

    def forward(self, input: Tensor) -> Tensor:
        """Compute the mean factor of a batch.

        Parameters
        ----------
        input : Tensor of shape (n_rows, n_columns)
            The rows.

        Returns
        -------
        Tensor
            A scalar.
        """
        if len(input) < 2:
            return 1 + 0 * input.sum()
        _, density, neighbors = self._fit(input)
        return (density[neighbors].mean(1) / density).mean()

    def _fit(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Each row's k-distance, density and neighbours."""
        with torch.no_grad():
            ranking = self.pairwise_distances(x).fill_diagonal_(torch.inf)
            neighbors = ranking.topk(min(self.n_neighbors, len(x) - 1), largest=False).indices
        distances = _distances(x, x, neighbors)
        k_distance = distances[:, -1]
        return k_distance, self._density(distances, k_distance[neighbors]), neighbors

    def _density(self, distances: Tensor, k_distances: Tensor) -> Tensor:
        return 1 / (torch.maximum(distances, k_distances).mean(1) + self.epsilon)


class NoveltyLOF(LOFLoss):
    """The factor of each given row among fixed reference rows."""

    reference: Tensor
    k_distance: Tensor
    density: Tensor

    def __init__(self, reference: Tensor, n_neighbors: int) -> None:
        super().__init__(n_neighbors, epsilon=1e-3)
        k_distance, density, _ = self._fit(reference)
        self.register_buffer("reference", reference)
        self.register_buffer("k_distance", k_distance)
        self.register_buffer("density", density)

    def forward(self, input: Tensor) -> Tensor:
        k = min(self.n_neighbors, len(self.reference) - 1)
        with torch.no_grad():
            neighbors = (
                torch.cdist(input, self.reference).topk(k, largest=False, sorted=False).indices
            )
        distances = _distances(input, self.reference, neighbors)
        return self.density[neighbors].mean(1) / self._density(
            distances, self.k_distance[neighbors]
        )


def _distances(x: Tensor, reference: Tensor, neighbors: Tensor) -> Tensor:
    # Only the neighbours carry a gradient. That of the norm is 0, not NaN, where rows coincide.
    near = reference.index_select(0, neighbors.flatten()).unflatten(0, neighbors.shape)
    return torch.linalg.vector_norm(x[:, None] - near, dim=-1)
