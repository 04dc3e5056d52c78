"""The small recogniser by which generated chips are judged."""

from itertools import pairwise

import torch
from torch import Tensor, nn

WIDTHS = (16, 32, 64, 128)


def _block(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


class Recogniser(nn.Module):
    """Four convolution blocks, with a head for the target and one for the azimuth."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        layers = _block(1, WIDTHS[0], 5, 2)
        for inputs, outputs in pairwise(WIDTHS):
            layers += _block(inputs, outputs, 3, 1)
            layers.insert(-2, nn.MaxPool2d(2))
        self.features = nn.Sequential(*layers, *_block(WIDTHS[-1], WIDTHS[-1], 3, 1))
        self.head = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTHS[-1], classes + 4))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, amplitude: Tensor) -> tuple[Tensor, Tensor]:
        """Amplitude (B, 1, H, W) to class logits, and (B, 4) the cosine and sine of the azimuth and of twice it."""
        x = (4 * amplitude.sqrt() - 1.5).contiguous(memory_format=torch.channels_last)
        outputs = self.head(self.features(x).mean(dim=(2, 3)))
        return outputs[:, :-4], outputs[:, -4:]


def azimuth_features(azimuth_deg: Tensor) -> Tensor:
    once = azimuth_deg.deg2rad()
    return torch.stack([once.cos(), once.sin(), (2 * once).cos(), (2 * once).sin()], dim=1)


def azimuth_from(features: Tensor) -> Tensor:
    """The body's axis comes from the double angle, which is sharper; the single one only picks the nose."""
    axis = torch.atan2(features[:, 3], features[:, 2]) / 2
    backwards = axis.cos() * features[:, 0] + axis.sin() * features[:, 1] < 0
    return (axis.rad2deg() + 180 * backwards) % 360
