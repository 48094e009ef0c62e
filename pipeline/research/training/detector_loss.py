"""What the detector should answer for a crop, and the loss of its answers."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.detection.change_network import ChangeNetwork
from pipeline.detection.encoding import OUTPUT_CHANNELS, STRIDE_PX, encode_geometry, encode_input
from pipeline.geometry import boxes
from pipeline.research.rendering.sensor import SIDE_PX

_CELLS = SIDE_PX // STRIDE_PX
_AXIS_PX = (np.arange(_CELLS) + 0.5) * STRIDE_PX
_CELL_PX = np.stack(np.meshgrid(_AXIS_PX, _AXIS_PX), 2).reshape(-1, 2)

# The columns of a cell's targets.
_HEAT = 0
_SCORE_WEIGHT = 1
_BOX_WEIGHT = 2
_FOOT_WEIGHT = 3
_GEOMETRY = slice(4, None)
_TARGET_COLUMNS = 3 + OUTPUT_CHANNELS

# A size is the square root of a box's area. People outside this range are found at another scale.
_WANTED_EXTENT_PX = (11, 105)
_GIANT_EXTENT_PX = 135  # finding anyone larger is a mistake, so that limbs are not taken for people
_LEAST_SHARE_IN_CROP = 0.35  # of a box's area; with less, the person need not be found
_LEAST_SHARE_FOR_FOOT = 0.7  # with less, the feet may be outside the crop
_SPREAD_SHARE = 0.13  # the deviation of a person's heat, as a share of the box's sides
_LEAST_SPREAD_PX = 2.6  # so that the heat of a small person still covers several cells
_UNSURE_HEAT = 0.08  # cells this close to an unsure person have no score to learn
_NEAR_HEAT = 0.1  # cells this close to a person learn the box
_HEAT_GAIN = 1.1  # flattens the peak, since a centre may lie between two cells

_SCORE_LOSS_WEIGHT = 0.6
_CHANGE_SCORE_LOSS_WEIGHT = 0.4  # most of the tracks' boxes are the change network's
_BOX_LOSS_WEIGHTS = (2.0, 2.0, 2.0, 2.5)  # centre x and y, log width, log height
_FOOT_LOSS_WEIGHTS = (0.7, 1.5, 0.7)  # foot x and y, log stature


@dataclass(frozen=True)
class Example:
    """A crop and its background, [128, 128, 3] bytes, with a row for each person in it."""

    frame: np.ndarray
    background: np.ndarray
    xyxy_px: np.ndarray
    wanted: np.ndarray  # False for someone who is neither to be found nor a mistake to find
    foot_px: np.ndarray
    stature_px: np.ndarray
    foot_trust: np.ndarray  # 1 where foot and stature are known, 0 where they are not


@dataclass(frozen=True)
class Batch:
    pixels: Tensor  # [B, 8, H, W] bytes
    targets: Tensor  # a row for each cell of each picture

    @classmethod
    def of(cls, examples: list[Example], device: str, across: int = 3) -> "Batch":
        """Tiles `across` by `across` crops into each picture, so that few cells see padding."""
        frames = _tiled([each.frame for each in examples], across)
        backgrounds = _tiled([each.background for each in examples], across)
        targets = _tiled([cell_targets(each) for each in examples], across)
        # Channels go last in memory, where convolutions train fastest.
        pictures = [
            cv2.merge(list(encode_input(frame, background)))
            for frame, background in zip(frames, backgrounds, strict=True)
        ]
        pixels = torch.from_numpy(np.stack(pictures)).permute(0, 3, 1, 2)
        return cls(pixels.to(device), torch.from_numpy(targets).flatten(0, 2).to(device))


def cell_targets(example: Example) -> np.ndarray:
    """[32, 32, 11]: the heat, the weights of score, box and foot, and the encoded geometry."""
    grid = np.zeros((_CELLS, _CELLS, _TARGET_COLUMNS), np.float32)
    targets = grid.reshape(-1, _TARGET_COLUMNS)

    clipped_px = example.xyxy_px.clip(0, SIDE_PX)
    shown = np.flatnonzero((boxes.sizes(clipped_px) >= 2).all(1))
    xyxy_px = clipped_px[shown]
    extent_px = boxes.extents(xyxy_px)
    whole_extent_px = boxes.extents(example.xyxy_px[shown])
    share_in_crop = (extent_px / whole_extent_px) ** 2
    in_range = (extent_px > _WANTED_EXTENT_PX[0]) & (whole_extent_px < _WANTED_EXTENT_PX[1])
    wanted = example.wanted[shown] & in_range & (share_in_crop > _LEAST_SHARE_IN_CROP)
    unsure = ~wanted & (whole_extent_px < _GIANT_EXTENT_PX)

    spread_px = np.maximum(_SPREAD_SHARE * boxes.sizes(xyxy_px), _LEAST_SPREAD_PX)
    heat = _gaussians(boxes.centres(xyxy_px), spread_px)
    targets[:, _SCORE_WEIGHT] = heat[unsure].max(0, initial=0) < _UNSURE_HEAT
    if not wanted.any():
        return grid

    heat = heat[wanted] / heat[wanted].max(1, keepdims=True)
    hottest = heat.max(0)
    targets[:, _HEAT] = np.minimum(_HEAT_GAIN * hottest, 1)
    near = np.flatnonzero(hottest > _NEAR_HEAT)
    person = np.flatnonzero(wanted)[heat[:, near].argmax(0)]

    # Large people cover more cells, and must not count for more.
    score_weight = np.minimum(24 / spread_px.prod(1), 3) ** 0.8
    targets[near, _SCORE_WEIGHT] = score_weight[person]
    box_weight = hottest[near] ** 2
    box_weight /= np.bincount(person, box_weight)[person]
    targets[near, _BOX_WEIGHT] = box_weight
    foot_trust = example.foot_trust[shown] * (share_in_crop > _LEAST_SHARE_FOR_FOOT)
    targets[near, _FOOT_WEIGHT] = box_weight * foot_trust[person]
    row = shown[person]
    targets[near, _GEOMETRY] = encode_geometry(
        _CELL_PX[near], xyxy_px[person], example.foot_px[row], example.stature_px[row]
    )
    return grid


def batch_loss(network: nn.Module, batch: Batch) -> Tensor:
    """Quality focal loss (Li et al. 2020) on the scores, and L1 on boxes and feet."""
    output = _cell_outputs(network, batch.pixels)
    targets = batch.targets

    logit = output[:, 0]
    heat = targets[:, _HEAT]
    entropy = functional.binary_cross_entropy_with_logits(logit, heat, reduction="none")
    score_loss = (targets[:, _SCORE_WEIGHT] * (logit.sigmoid() - heat) ** 2 * entropy).sum()

    is_near = targets[:, _BOX_WEIGHT] > 0
    near = targets[is_near]
    geometry = near[:, _GEOMETRY]
    error = (output[is_near, 1:] - geometry).abs()
    centre_error = error[:, :2] / geometry[:, 2:4].exp()  # in half sizes of the box
    box_error = torch.cat([centre_error, error[:, 2:4]], 1)
    box_loss = box_error @ error.new_tensor(_BOX_LOSS_WEIGHTS) @ near[:, _BOX_WEIGHT]
    foot_loss = error[:, 4:] @ error.new_tensor(_FOOT_LOSS_WEIGHTS) @ near[:, _FOOT_WEIGHT]

    # Crops count too, so that a batch with few people does not take an outsize step.
    people = near[:, _BOX_WEIGHT].sum()
    crops = len(targets) / _CELLS**2
    is_change = isinstance(network, ChangeNetwork)
    score_weight = _CHANGE_SCORE_LOSS_WEIGHT if is_change else _SCORE_LOSS_WEIGHT
    return (score_weight * score_loss + box_loss + foot_loss) / (0.5 * people + crops)


def _cell_outputs(network: nn.Module, pixels: Tensor) -> Tensor:
    """[cells, 8], in the order of the targets."""
    device = pixels.device.type
    fast_bfloat16 = device == "cuda" or (device == "cpu" and torch.cpu._is_avx512_bf16_supported())
    with torch.autocast(device, torch.bfloat16, enabled=fast_bfloat16):
        output = network(pixels)
    # Each position answers for 2 by 2 cells.
    quarters = output.float().permute(0, 2, 3, 1).unflatten(3, (2, 2, OUTPUT_CHANNELS))
    return quarters.transpose(2, 3).flatten(0, 4)


def _gaussians(centre_px: np.ndarray, spread_px: np.ndarray) -> np.ndarray:
    """[people, cells], 1 at each centre."""
    along_axes = np.exp(-0.5 * ((_AXIS_PX - centre_px[..., None]) / spread_px[..., None]) ** 2)
    across = along_axes[:, 0, None, :]
    down = along_axes[:, 1, :, None]
    return (down * across).reshape(-1, _CELLS**2)


def _tiled(crops: list[np.ndarray], across: int) -> np.ndarray:
    """N of [H, W, C] -> [N / across², across * H, across * W, C]."""
    height, width, channels = crops[0].shape
    grids = np.stack(crops).reshape(-1, across, across, height, width, channels)
    return grids.swapaxes(2, 3).reshape(-1, across * height, across * width, channels)
