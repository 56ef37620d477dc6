"""The losses of gradient descent. `priors` is (batch, classes), from `balancing.class_priors`."""

import torch
from torch import Tensor

from vocaps.nets.heads import Head, Outputs
from vocaps.nets.spectrogram import time_mask


def clip_loss(head: Head, activations: Tensor, targets: Tensor, priors: Tensor) -> Tensor:
    """The head's own loss, with logit adjustment. Under the margin loss, that widens an absent class's margin."""
    return head.loss(activations + priors.log() / head.logits(torch.ones_like(priors)), targets)


def sequence_loss(
    head: Head, outputs: Outputs, targets: Tensor, priors: Tensor, steps: Tensor, step_weight: float
) -> Tensor:
    """The loss of the whole clip, and that of labelling each of its `steps` by itself.

    `targets` is (batch, 1 or steps, classes): a spliced example changes its emotion midway.
    """
    assert outputs.steps is not None
    shares = (time_mask(steps, outputs.steps.shape[1]) / steps.unsqueeze(1)).unsqueeze(2)
    logits = head.logits(outputs.steps) + priors.log().unsqueeze(1)
    each_step = -(shares * targets * logits.log_softmax(2)).sum((1, 2)).mean()
    return clip_loss(head, outputs.activations, (shares * targets).sum(1), priors) + step_weight * each_step
