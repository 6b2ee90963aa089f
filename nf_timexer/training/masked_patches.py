"""The objective of pretraining: rebuild patches that were hidden."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from nf_timexer.data.batch import Batch
from nf_timexer.data.normalisation import standardise, window_statistics
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs
from nf_timexer.inference.predictor import Predictor
from nf_timexer.training.objectives import Objective

FORECASTING_PARTS = {"head", "summary", "across_series"}


class MaskedPatches(Objective):
    """For a network that has `encode` and `grid`.

    A batch's `actual` and `weight` span the look-back here, and mark its hidden points.
    """

    forecasts = False

    def __init__(self, mask_ratio: float) -> None:
        super().__init__()
        self.mask_ratio = mask_ratio
        self.rebuild = nn.Linear(1, 1)  # sized by `prepare`, once the patches are planned

    def prepare(self, predictor: Predictor) -> None:
        network: Any = predictor.network
        self.rebuild = nn.Linear(network.size.width, network.grid.length)
        nn.init.zeros_(self.rebuild.weight)
        nn.init.zeros_(self.rebuild.bias)
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not FORECASTING_PARTS & set(name.split(".")))
        # No head trains, and any step of the look-back may be hidden.
        predictor.plan = replace(predictor.plan, trained_lookback=0)

    def batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, held_out: int, dropout: float = 0.0
    ) -> Batch:
        """Hidden patches take the place of look-back `dropout`."""
        return self._hidden(scaler, panel, cutoffs, held_out, None)

    def validation_batch(
        self, scaler: Scaler, panel: Panel, cutoffs: Cutoffs, split: Split, *_: Any
    ) -> Batch:
        # The same patches are hidden at every check, so that checks can be compared.
        generator = torch.Generator().manual_seed(int(cutoffs.rows.sum()))
        batch = self._hidden(scaler, panel, cutoffs, split.test_size, generator)
        trained = torch.from_numpy(panel.ends[cutoffs.series] - split.held_out - cutoffs.rows)
        batch.weight.mul_(torch.arange(-panel.layout.lookback, 0) >= trained.unsqueeze(-1))
        return batch

    def _hidden(
        self,
        scaler: Scaler,
        panel: Panel,
        cutoffs: Cutoffs,
        held_out: int,
        generator: torch.Generator | None,
    ) -> Batch:
        rows, layout = panel.gather(cutoffs, held_out), panel.layout
        past = rows.target[..., : layout.lookback]
        actual = past.clone()
        actual[..., : layout.lookback - layout.input_size] = torch.nan
        length = self.rebuild.out_features
        hidden = hide_patches(actual == actual, length, self.mask_ratio, generator)

        # Hidden before scaling, and with no fallback on history: neither may give a patch away.
        past.masked_fill_(hidden, torch.nan)
        for index in layout.historic:
            rows.covariates[:, :, index, : layout.lookback].masked_fill_(hidden, torch.nan)
        batch = scaler(rows)

        # Errors count in the whole window's spread, where filling with the mean scores about 1.
        spread = window_statistics(actual)[1]
        return batch._replace(
            actual=standardise(actual, batch.origin + batch.loc, spread),
            scale=standardise(batch.scale, 0, spread),
            weight=(hidden & (spread > 0)).float(),
        )

    def training_loss(self, predictor: Predictor, batch: Batch) -> Tensor:
        network: Any = predictor.network
        tokens = network.encode(batch.window, network.covariates(batch.window))
        rebuilt = self.rebuild(tokens).float() * batch.scale.unsqueeze(-1)
        errors, weight = rebuilt - network.grid.cut(batch.actual), network.grid.cut(batch.weight)
        return (errors**2 * weight).sum() / weight.sum().clamp(min=1)

    def validation_loss(self, predictor: Predictor, batch: Batch) -> Tensor:
        return self.training_loss(predictor, batch)


def hide_patches(
    observed: Tensor, length: int, ratio: float, generator: torch.Generator | None = None
) -> Tensor:
    """Which observed points to hide: a fraction of the disjoint patches with any, never all.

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
