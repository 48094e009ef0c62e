"""Trains or fine-tunes either of the detector's networks, on rendered crops and photographs."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from pipeline.detection.appearance_network import AppearanceNetwork
from pipeline.research.training.detector_data import DataFolder, ExampleSampler, read_sets
from pipeline.research.training.detector_loss import Batch, batch_loss
from pipeline.research.training.detector_start import backbone_of, layers_of, load_start
from pipeline.research.training.loop import Schedule, fit, save_network

_CROPS_PER_BATCH = 36  # four pictures of 3 by 3
_STEPS = 68_000  # about what the shipped appearance network had
_LEARNING_RATE = 3e-3
_FINE_TUNING_STEPS = 500  # few and gentle, because a user's pictures lack most kinds of people
_FINE_TUNING_RATE = 1e-4
_BACKBONE_RATE_SHARE = 0.5  # it has features from ImageNet to keep
_WARM_UP_STEPS = 200  # or a tenth of a short run
_FULL_RATE_SHARE = 0.55  # of the steps; the rate then falls in a line
_LAST_RATE_FACTOR = 0.01
_MOST_VALIDATION_BATCHES = 14
_STEPS_PER_VALIDATION_BATCH = 50  # so that a short run does not spend its time on validation
_RANGE_BATCHES = 4  # on which the layers' 8-bit ranges are measured


class PlateauSchedule(Schedule):
    """A short warm-up, the full rate for about half of the steps, then a linear decay."""

    betas: ClassVar[tuple[float, float]] = (0.9, 0.99)

    def rate_factor(self, step: int) -> float:
        warming = (step + 1) / min(_WARM_UP_STEPS, self.steps / 10)
        cooling = (1 - step / self.steps) / (1 - _FULL_RATE_SHARE)
        return min(warming, 1.0, max(cooling, _LAST_RATE_FACTOR))


@dataclass(frozen=True)
class ValidationLosses:
    before: float
    after: float


def train_detector(
    output: Path,
    folders: Sequence[DataFolder] = (),
    start_from: str = "appearance",
    steps: int | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> ValidationLosses:
    """Write trained weights to `output`. `load_start` says what `start_from` may be."""
    torch.manual_seed(seed)
    start = load_start(start_from)
    training_sets, validation_sets = read_sets(folders)
    network = start.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    schedule = _schedule(start.is_trained, steps, seed)

    batch_count = min(1 + schedule.steps // _STEPS_PER_VALIDATION_BATCH, _MOST_VALIDATION_BATCHES)
    walkers_only = not isinstance(network, AppearanceNetwork)
    held_out_sampler = ExampleSampler(
        validation_sets, reuse_rendered=False, walkers_only=walkers_only
    )
    held_out_rng = np.random.default_rng([seed, 0, 1])  # no step has this stream
    held_out = [held_out_sampler.draw(held_out_rng, _CROPS_PER_BATCH) for _ in range(batch_count)]
    held_out_batches = [Batch.of(examples, device) for examples in held_out]
    sampler = ExampleSampler(training_sets, walkers_only=walkers_only)

    def backward(rng: np.random.Generator) -> float:
        loss = batch_loss(network, Batch.of(sampler.draw(rng, _CROPS_PER_BATCH), device))
        loss.backward()
        return loss.item()

    @torch.no_grad()
    def validate(candidate: nn.Module) -> float:
        return float(np.mean([batch_loss(candidate, batch).item() for batch in held_out_batches]))

    # The loss is recorded because it sets the scale of the network's scores.
    settings = {
        "network": start.architecture,
        "loss": "quality-focal",
        "training": asdict(schedule) | {"from": start.origin},
        "data": [
            {"pictures": len(each.photographs), "weight": each.weight, "above": each.from_above}
            for each in training_sets
        ],
    }
    recipe = settings | {"folders": [str(folder.path.resolve()) for folder in folders]}
    loss_before = validate(network.eval())
    rate_shares = _prepare_layers(network, start.is_trained)
    fit(network, backward, validate, schedule, output, recipe, rate_shares)

    network.measure_ranges(torch.cat([batch.pixels for batch in held_out_batches[:_RANGE_BATCHES]]))
    save_network(network, "detector", settings, output)
    return ValidationLosses(loss_before, validate(network))


def _schedule(fine_tuning: bool, steps: int | None, seed: int) -> Schedule:
    return PlateauSchedule(
        steps=steps or (_FINE_TUNING_STEPS if fine_tuning else _STEPS),
        learning_rate=_FINE_TUNING_RATE if fine_tuning else _LEARNING_RATE,
        weight_decay=0.03,
        seed=seed,
        gradient_limit=10,
        averaging=0.998,
    )


def _prepare_layers(network: nn.Module, fine_tuning: bool) -> dict[nn.Module, float]:
    """Freeze what is not to learn. Returns the parts that learn at a share of the rate."""
    network.train()
    if fine_tuning:  # one camera's statistics must not replace those of many
        for norm in layers_of(network, nn.BatchNorm2d):
            norm.eval()
    if not isinstance(network, AppearanceNetwork):
        return {}
    for convolution in layers_of(network, nn.Conv2d):
        if convolution.kernel_size == (5, 5):  # depthwise, and their gradient is slow on a CPU
            convolution.requires_grad_(False)
    return {backbone_of(network): _BACKBONE_RATE_SHARE}
