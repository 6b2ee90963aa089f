"""What a user may read off a model. All of it is saved with the model."""

from torch import Tensor, nn

from nf_timexer._neuralforecast.saved_model import SavedModel
from nf_timexer.config.plan import Plan


class FittedAttributes(SavedModel):
    @property
    def plan(self) -> Plan:
        """What the last fit chose, such as the look-back, `patch_len` and the seasons."""
        return self.predictor.plan

    @property
    def is_fitted(self) -> bool:
        """Whether the model has been fitted or pretrained."""
        return self.plan.statistics is not None

    @property
    def gives_quantiles(self) -> bool:
        """Whether a forecast can be asked for any quantile."""
        return self.predictor.readout().gives_quantiles or not (
            self.config.chose_loss or self.is_fitted
        )

    @property
    def network(self) -> nn.Module:
        """The torch module. The first fit builds it anew for the data."""
        return self.predictor.network

    @property
    def ensemble_weight(self) -> float:
        """The regression's weight in the forecast, which is `linear_share` or the fit's choice."""
        return self.plan.ensemble_weight

    @property
    def statistics(self) -> Tensor:
        """The training rows' mean and spread (rows) of the target and the covariates (columns)."""
        return self.predictor.statistics()

    @property
    def widening(self) -> Tensor:
        """What calibration adds to a forecast's standard deviation, in those of its window."""
        return self.predictor.widening

    @property
    def trained_lookback(self) -> int:
        """How far back the model reads: less than `input_size` if every series was short."""
        return self.plan.trained_lookback

    @property
    def planned_steps(self) -> int | None:
        """The number of steps that the last fit planned, or None before a fit."""
        return self.plan.schedule.steps if self.plan.schedule else None

    @property
    def planned_lookback_dropout(self) -> float | None:
        """The `lookback_dropout` that the last fit used, or None before a fit."""
        return self.plan.schedule.lookback_dropout if self.plan.schedule else None
