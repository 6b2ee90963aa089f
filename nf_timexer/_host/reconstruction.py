"""Masked-patch reconstruction, on the windows, devices and loop of supervised training."""

from typing import Any, Self

import torch
from torch import Tensor, nn

from nf_timexer._host.forecaster import Forecaster
from nf_timexer._host.panel import Cutoffs, Panel
from nf_timexer._host.scaling import Batch, Scaler
from nf_timexer.layers.normalisation import standardise, window_statistics


class Reconstruction(Forecaster):
    """Mixed into a model whose network has `encode` and `grid`, in place of its forecasting loss.

    A batch's `actual` and `weight` span the look-back here, and mark its hidden points.
    """

    network: Any

    def start_reconstructing(self, mask_ratio: float, val_size: int) -> None:
        self.mask_ratio, self.held_out = mask_ratio, val_size
        self.rebuild = nn.Linear(self.network.size.width, self.network.grid.length)
        nn.init.zeros_(self.rebuild.weight)
        nn.init.zeros_(self.rebuild.bias)
        for name, parameter in self.network.named_parameters():
            parameter.requires_grad_(
                not {"head", "summary", "across_series"} & set(name.split("."))
            )

    def fit(self, dataset: Any, *_: Any, **__: Any) -> Self:
        # Told of a val_size, NeuralForecast would refuse every series that is shorter.
        return super().fit(dataset, self.held_out)

    def adopt_longest_series(self, rows: int) -> None:
        """Rebuilding trains no head, and any step of the look-back may be hidden."""
        self.trained_lookback.zero_()

    def scored_batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int, dropout: float = 0.0
    ) -> Batch:
        """Hidden patches take the place of look-back `dropout`."""
        rows, layout = panel.gather(cutoffs, held_out), self.layout
        validating = self.trainer.validating
        # The same patches are hidden at every check, so that checks can be compared.
        generator = torch.Generator().manual_seed(int(cutoffs.rows.sum())) if validating else None
        past = rows.target[..., : layout.lookback]
        actual = past.clone()
        actual[..., : layout.lookback - layout.input_size] = torch.nan
        hidden = hide_patches(
            actual == actual, self.network.grid.length, self.mask_ratio, generator
        )

        # Hidden before scaling, and with no fallback on history: neither may give a patch away.
        past.masked_fill_(hidden, torch.nan)
        for index in layout.historic:
            rows.covariates[:, :, index, : layout.lookback].masked_fill_(hidden, torch.nan)
        batch = scaler(rows)

        if validating:
            trained_rows = torch.from_numpy(
                panel.ends[cutoffs.series] - self.val_size - cutoffs.rows
            )
            hidden &= torch.arange(-layout.lookback, 0) >= trained_rows.unsqueeze(-1)
        # Errors count in the whole window's spread, where filling with the mean scores about 1.
        spread = window_statistics(actual)[1]
        return batch._replace(
            actual=standardise(actual, batch.loc, spread),
            scale=standardise(batch.scale, 0, spread),
            weight=(hidden & (spread > 0)).float(),
        )

    def training_loss(self, batch: Batch) -> Tensor:
        grid, window = self.network.grid, batch.window
        tokens = self.network.encode(window, self.network.covariates(window))
        rebuilt = self.rebuild(tokens).float() * batch.scale.unsqueeze(-1)
        weight = grid.cut(batch.weight)
        return ((rebuilt - grid.cut(batch.actual)) ** 2 * weight).sum() / weight.sum().clamp(min=1)

    validation_loss = training_loss


def hide_patches(
    observed: Tensor, length: int, ratio: float, generator: torch.Generator | None = None
) -> Tensor:
    """Which observed points to hide: a share of the disjoint patches that hold any, never all.

    Patches are stretches of time that end at the cutoff. An encoder with overlapping patches sees
    the same gap in each patch that touches it.
    """
    steps = observed.shape[-1]
    patches = nn.functional.pad(observed, (-steps % length, 0)).unflatten(-1, (-1, length))
    usable = patches.any(-1)
    count = usable.sum(-1, keepdim=True)
    wanted = (ratio * count).round().clamp(min=1).minimum(count - 1)
    rank = (torch.rand(usable.shape, generator=generator) + ~usable).argsort(-1).argsort(-1)
    return (patches & (rank < wanted).unsqueeze(-1)).flatten(-2)[..., -steps:]
