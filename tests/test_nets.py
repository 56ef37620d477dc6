import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import voice
from torch.nn.functional import pad
from vad_network import SpeechDetector

from vocaps.inference.vad import CONTEXT_STEPS, STEP
from vocaps.nets.capsules import margin_loss, route, squash
from vocaps.nets.grid import GridNetwork
from vocaps.nets.transfer import transfer_network
from vocaps.nets.whisper import WhisperShape
from vocaps.training.recipes import RECIPES, choose_recipe
from vocaps.training.trainer import Trainer


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def plain_routing(votes, priors):
    """Procedure 1 of Sabour et al., one number at a time."""
    classes, inputs, size = votes.shape
    b = priors.copy()
    for _ in range(3):
        c = [
            [math.exp(b[j, i]) / sum(math.exp(b[k, i]) for k in range(classes)) for i in range(inputs)]
            for j in range(classes)
        ]
        v = []
        for j in range(classes):
            s = [sum(c[j][i] * votes[j, i, d] for i in range(inputs)) for d in range(size)]
            norm = math.hypot(*s)
            v.append([norm**2 / (1 + norm**2) * x / norm for x in s])
            for i in range(inputs):
                b[j, i] += sum(votes[j, i, d] * v[j][d] for d in range(size))
    return v, c


@pytest.mark.parametrize("learned_priors", [False, True])
def test_routing_follows_the_equations(learned_priors):
    votes, priors = torch.randn(2, 3, 5, 4).double(), torch.randn(3, 5).double() * learned_priors
    routed = route(votes, priors=priors if learned_priors else None)
    for clip in range(2):
        capsules, couplings = plain_routing(votes[clip].numpy(), priors.numpy())
        np.testing.assert_allclose(routed.capsules[clip], capsules, atol=1e-9)
        np.testing.assert_allclose(routed.couplings[clip], couplings, atol=1e-9)


def test_margin_loss_follows_the_equation():
    lengths, targets = torch.tensor([[0.7, 0.3, 0.05], [0.2, 0.95, 0.5]]), torch.eye(3)[:2]
    assert margin_loss(lengths, targets).item() == pytest.approx((0.2**2 + 0.5 * (0.2**2 + 0.1**2 + 0.4**2)) / 2)


def test_gradients_match_finite_differences():
    votes, targets = torch.randn(2, 3, 4, 3, dtype=torch.double, requires_grad=True), torch.eye(3)[:2]
    assert torch.autograd.gradcheck(squash, votes)
    assert torch.autograd.gradcheck(lambda given: margin_loss(route(given).capsules.norm(dim=2), targets), votes)


def test_squash_is_finite_at_zero():
    zero = torch.zeros(1, 4, requires_grad=True)
    squash(zero).sum().backward()
    assert zero.grad.isfinite().all()


@pytest.mark.parametrize("size", [260, 268, 296])
def test_the_papers_network_has_its_parameters_and_800_capsules(size):
    network = GridNetwork(RECIPES["capsnet-full"].network, size, 4).eval()
    counts = [sum(one.numel() for one in layer.parameters()) for layer in network.convolutions]
    assert counts[:5] == [640, 4112, 1040, 1040, 1040]
    assert network.head.matrices.shape == (4, 800, 8, 16)
    assert sum(one.numel() for one in network.parameters()) == 749_504
    assert network(torch.randn(2, size, size)).activations.shape == (2, 4)


def test_the_papers_layers_have_their_shapes():
    network, shapes = GridNetwork(RECIPES["capsnet-full"].network, 296, 4).eval(), []
    for layer in network.convolutions:
        layer.register_forward_hook(lambda _, __, maps: shapes.append(tuple(maps.shape[1:])))
    network(torch.randn(1, 296, 296))
    assert shapes == [(64, 148, 148), (16, 74, 74), (16, 37, 37), (16, 19, 19), (16, 10, 10), (256, 5, 5)]


def test_an_image_does_not_depend_on_its_batch():
    network, images = GridNetwork(RECIPES["capsnet-mel"].network, 260, 4).eval(), torch.randn(3, 260, 260)
    torch.testing.assert_close(network(images).activations[:1], network(images[:1]).activations)


@pytest.mark.parametrize("recipe", ["transfer", "transfer-unrouted", "transfer-linear", "robust"])
def test_a_clip_does_not_depend_on_its_batch_or_padding(recipe, monkeypatch):
    monkeypatch.setattr("vocaps.nets.precision._has_bfloat16", lambda _: False)
    network = transfer_network(replace(RECIPES[recipe].network, prototypes=16), WhisperShape(80, 32, 2, 64), 3).eval()
    for parameter in network.head.parameters():
        parameter.data.normal_(0, 0.2)
    short, frames = torch.randn(21 * STEP), torch.tensor([84, 200])
    power = network.spectrogram(torch.stack([pad(short, (0, 29 * STEP)), torch.randn(50 * STEP)]))
    batched = network.forward_spectrogram(power, frames)
    torch.testing.assert_close(batched.activations[:1], network(short[None]).activations, atol=1e-4, rtol=1e-4)


def test_the_encoder_computes_what_whispers_own_code_does(tiny_whisper):
    from transformers import WhisperModel

    recipe = choose_recipe("transfer", encoder=str(tiny_whisper))
    encoder = Trainer(recipe)._network(["a", "b"], 8).encoder
    theirs, mel = WhisperModel.from_pretrained(tiny_whisper).encoder, torch.randn(1, 80, 100)
    stem = torch.nn.functional.gelu(theirs.conv2(torch.nn.functional.gelu(theirs.conv1(mel)))).transpose(1, 2)
    expected = theirs.layers[0](stem + theirs.embed_positions.weight[:50], None)
    torch.testing.assert_close(
        encoder.layers[0](encoder.stem(mel.transpose(1, 2), None), None), expected, atol=1e-4, rtol=1e-4
    )


def test_the_mel_spectrum_is_whispers():
    from transformers import WhisperFeatureExtractor

    network = transfer_network(RECIPES["transfer"].network, WhisperShape(80, 32, 2, 64), 2)
    samples = voice()[: 40 * STEP]
    # vocaps brings every clip to one level, so Whisper's own code gets it at that level, and vocaps far from it.
    level = network.spectrogram.mel(network.spectrogram(torch.tensor(samples)[None])).mean().item()
    # Whisper centres a frame on its start, and vocaps on its middle. The lowest two bands differ by the DC filter.
    extracted = WhisperFeatureExtractor()(samples[80:] * (0.02 / level) ** 0.5, sampling_rate=16_000)
    theirs = extracted.input_features[0, 2:, 2:150]
    ours = network.log_mel(network.spectrogram(torch.tensor(samples / 100)[None]), None)[0, 2:150, 2:].T.numpy()
    assert np.abs(ours - theirs)[theirs > theirs.max() - 1].mean() < 0.001


def test_the_detector_looks_no_further_than_its_context():
    samples = torch.randn(1, 100 * STEP)
    changed = samples * 100
    inside = slice((50 - CONTEXT_STEPS) * STEP, (51 + CONTEXT_STEPS) * STEP)
    changed[:, inside] = samples[:, inside]
    detector = SpeechDetector().eval()
    assert detector(samples)[0, 50] == detector(changed)[0, 50]
    assert detector(samples)[0, 70] != detector(changed)[0, 70]
