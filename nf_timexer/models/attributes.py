"""What a user may read off a model. All of it is saved with the model."""

from torch import Tensor, nn

from nf_timexer._neuralforecast.saved_model import SavedModel
from nf_timexer.config.plan import Plan


class FittedAttributes(SavedModel):
    @property
    def plan(self) -> Plan:
        """The look-back, the patches, the columns' statistics and the course of the last fit."""
        return self.predictor.plan

    @property
    def is_fitted(self) -> bool:
        return self.plan.statistics is not None

    @property
    def gives_quantiles(self) -> bool:
        """Whether a forecast can be asked for any quantile."""
        return self.predictor.readout().gives_quantiles or not (
            self.config.chose_loss or self.is_fitted
        )

    @property
    def network(self) -> nn.Module:
        return self.predictor.network

    @property
    def ensemble_weight(self) -> float:
        """The regression's share of the forecast: `linear_share` as the last fit resolved it."""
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
        """`max_steps` as the last fit resolved it, if there is a record of one."""
        return self.plan.schedule.steps if self.plan.schedule else None

    @property
    def planned_lookback_dropout(self) -> float | None:
        """`lookback_dropout` as the last fit resolved it, if there is a record of one."""
        return self.plan.schedule.lookback_dropout if self.plan.schedule else None
