"""The log-probabilities and entropies of actions, with gradients."""

import torch
from torch import Tensor

from greenroom_core.network.sampling import HALF_LOG_2PI, ActionLayout
from greenroom_core.spaces.masks import BANNED_LOGIT


class Distribution:
    """`sampling.distribution` on the device."""

    def __init__(self, layout: ActionLayout, log_std: Tensor | None, device: torch.device) -> None:
        self._layout, self._log_std = layout, log_std
        self._places, self._padding = (
            torch.from_numpy(a).to(device) for a in (layout.places, layout.padding)
        )

    def log_probs_and_entropies(
        self, outputs: Tensor, actions: Tensor, banned: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Both [n], from outputs [logits and then means, n]."""
        wholes, logits = len(self._places), outputs[: self._layout.logits]
        terms = []
        if wholes:
            if banned is not None:
                logits = logits.masked_fill(banned.T, BANNED_LOGIT)
            if self._layout.ragged:
                logits = logits.index_select(0, self._places.flatten())
                logits = logits.masked_fill(self._padding.view(-1, 1), 2 * BANNED_LOGIT)
            log_p = logits.reshape(wholes, -1, len(actions)).log_softmax(1)
            chosen = actions.T[:wholes, None].long()
            terms.append((log_p.gather(1, chosen).sum((0, 1)), -(log_p.exp() * log_p).sum((0, 1))))
        if (log_std := self._log_std) is not None:
            noise = (actions.T[wholes:] - outputs[self._layout.logits :]) * (-log_std).exp()[:, None]
            log_scale = (log_std + HALF_LOG_2PI).sum()
            entropies = (log_scale + 0.5 * len(log_std)).expand(len(actions))
            terms.append((-0.5 * noise.square().sum(0) - log_scale, entropies))
        return terms[0] if len(terms) == 1 else (terms[0][0] + terms[1][0], terms[0][1] + terms[1][1])
