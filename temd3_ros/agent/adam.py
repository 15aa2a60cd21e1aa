"""Adam over an ensemble's flat weights, as one fused kernel."""

import torch

from temd3_ros.agent.networks import Ensemble


class Adam:
    """Calls the kernel behind `torch.optim.Adam(fused=True)`, whose import alone takes a second."""

    def __init__(self, ensemble: Ensemble, rate: float, halving: float) -> None:
        """The step size falls as 1 / (1 + steps / `halving`), unless that is 0."""
        self._ensemble = ensemble
        self._rate, self._halving = rate, halving
        self._gradient = torch.zeros_like(ensemble.values)
        self.gradients = ensemble.shape.view(self._gradient).layers
        self.moments = ensemble.values.new_zeros(2, ensemble.shape.size)
        self.steps = ensemble.values.new_zeros(1)

    def step(self) -> None:
        self.steps += 1
        rate = self._rate / (1 + self.steps[0] / self._halving) if self._halving else self._rate
        mean, square = self.moments
        torch._fused_adam_(
            [self._ensemble.values], [self._gradient], [mean], [square], [], [self.steps],
            lr=rate, beta1=0.9, beta2=0.999, weight_decay=0.0, eps=1e-8, amsgrad=False, maximize=False,
        )  # fmt: skip
        self._ensemble.refresh()
