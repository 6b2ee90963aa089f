"""The Lightning side of a model: steps, optimiser, and keeping the best weights."""

import math
from typing import Any

import torch
from neuralforecast.common._base_model import BaseModel
from torch import Tensor, nn

from nf_timexer._host.blending import Blending
from nf_timexer._host.calibration import Calibration
from nf_timexer._host.readouts import readout_for
from nf_timexer._host.scaling import Batch
from nf_timexer.layers.linear_path import LinearPath

WEIGHT_DECAY = 0.05
BETAS = (0.9, 0.98)
# The rate rises over this share of the steps, then falls in a line to a share of its peak.
# Averaging the weights does the rest of what a decay to zero would.
WARM_UP, FINAL_RATE, AVERAGED_SHARE = 0.05, 0.3, 0.2
# Reading a loss makes a GPU wait, so losses are read this many at a time.
STEPS_BETWEEN_READS = 50


def copy_of_state(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().clone() for name, value in module.state_dict().items()}


class TrainingLoop(BaseModel):
    """Trains `network` on the batches of a `WindowData`."""

    network: nn.Module
    linear_path: LinearPath
    trainer: Any
    fits_linear_path: bool
    sparing_steps: int

    # Stored where the trainer reads it, so that setting either on a loaded model takes effect.
    @property
    def max_steps(self) -> int | None:
        return self.trainer_kwargs["max_steps"]

    @max_steps.setter
    def max_steps(self, steps: int | None) -> None:
        self.trainer_kwargs["max_steps"] = steps

    def network_outputs(self, batch: Batch) -> Tensor:
        """`B N h K`, in float32 under mixed precision too."""
        return self.network(batch.window).float()

    def outputs(self, batch: Batch) -> Tensor:
        """The network's outputs, moved towards the linear path's forecast by its share."""
        output, path = self.network_outputs(batch), self.linear_path
        if not path.share:
            return output
        readout = readout_for(self.loss)
        return readout.moved(output, path.share * (path(batch.window) - readout.centre(output)))

    def training_loss(self, batch: Batch) -> Tensor:
        return readout_for(self.loss).training_loss(self.network_outputs(batch), batch)

    def validation_loss(self, batch: Batch) -> Tensor:
        return readout_for(self.loss).validation_loss(self.outputs(batch), batch, self.valid_loss)

    def configure_optimizers(self) -> dict[str, Any]:
        configured = super().configure_optimizers() if self.optimizer else {}
        optimizer = configured.get("optimizer") or self._default_optimizer()
        if self.lr_scheduler:
            scheduler = self.lr_scheduler(optimizer, **self.lr_scheduler_kwargs)
        elif self.num_lr_decays > 0:
            period = max(self.trainer.max_steps // self.num_lr_decays, 1)
            scheduler = torch.optim.lr_scheduler.StepLR(optimizer, period, gamma=0.5)
        else:
            steps = self.trainer.max_steps
            scheduler = torch.optim.lr_scheduler.LambdaLR(
                optimizer, lambda step: _rate_share(step, steps)
            )
        schedule = {"scheduler": scheduler, "interval": "step"}
        if isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            monitor = "ptl/val_loss" if self.val_size else "train_loss"
            schedule |= {"monitor": monitor, "frequency": self.val_check_steps, "strict": False}
        return {"optimizer": optimizer, "lr_scheduler": schedule}

    def _trained_parameters(self) -> list[Tensor]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def _default_optimizer(self) -> torch.optim.Optimizer:
        # Under mixed precision Lightning refuses to clip the gradients of a fused optimiser.
        fused = "mixed" not in self.trainer.precision
        settings = {
            "weight_decay": WEIGHT_DECAY,
            "betas": BETAS,
            "fused": fused,
            **self.optimizer_kwargs,
        }
        return torch.optim.AdamW(
            self._trained_parameters(), **{**settings, "lr": self.learning_rate}
        )

    def on_fit_start(self) -> None:
        torch.manual_seed(self.trainer.datamodule.seed + self.global_rank)
        self._unread: list[tuple[int, Tensor]] = []
        self._best: tuple[float, dict[str, Tensor]] = (math.inf, {})
        self._average = WeightAverage([])
        self.validation_step_outputs.clear()
        self.train()

    def on_train_start(self) -> None:
        if self.lr_scheduler is None and self.num_lr_decays <= 0:
            self._average = WeightAverage(self._trained_parameters())
        for module in self.modules():
            if isinstance(module, nn.BatchNorm1d) and not module.weight.requires_grad:
                module.eval()  # a frozen encoder keeps its running statistics too
        data = self.trainer.datamodule
        calibrates = self.sparing_steps and readout_for(self.loss).widens
        self._calibration = Calibration(self, data.spared_batches) if calibrates else None
        self._blending = Blending(self, *data.sample()) if self.fits_linear_path else None
        if self._blending and not self.sparing_steps:
            self._blending.use_spared_rows()

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        loss = self.training_loss(batch)
        self._unread.append((self.global_step, loss.detach()))
        return loss

    def on_train_batch_end(self, outputs: Any, batch: Batch, batch_idx: int) -> None:
        self._average.update(self.global_step)
        if batch_idx + 1 == self.sparing_steps * self.trainer.accumulate_grad_batches:
            self._stop_sparing()
        last = self.global_step == self.trainer.max_steps
        if last:
            self.trainer.should_stop = True  # which makes Lightning validate the final weights
        if (
            last
            or (batch_idx + 1) % self.val_check_steps == 0
            or len(self._unread) == STEPS_BETWEEN_READS
        ):
            self._read_losses()

    def _stop_sparing(self) -> None:
        self._average.swap()
        self._choose_share()
        if self._calibration:
            self._calibration.note_errors()
        if self._blending:
            self._blending.use_spared_rows()
        self._average.swap()

    def _choose_share(self) -> None:
        if self._blending:
            self._blending.choose_share(self.trainer.datamodule.spared_batches)

    def _read_losses(self) -> None:
        steps, tensors = zip(*self._unread, strict=True)
        self._unread.clear()
        values = torch.stack(tensors).tolist()
        if any(map(math.isnan, values)):
            raise ValueError(
                f"The training loss of {self!r} became NaN by step {steps[-1] + 1}. Lower "
                f"learning_rate={self.learning_rate}, and look for extreme values in the data."
            )
        self.train_trajectories.extend(zip(steps, values, strict=True))
        self.log("train_loss", sum(values) / len(values), batch_size=1)

    def on_validation_start(self) -> None:
        self._average.swap()
        if 0 < self.global_step < self.sparing_steps:
            self._choose_share()  # these weights may be the ones that are kept

    def on_validation_end(self) -> None:
        self._average.swap()

    def validation_step(self, batch: Any, batch_idx: int) -> None:
        totals = torch.zeros(2, device=self.device)
        for windows in self.trainer.datamodule.validation_batches():
            windows = windows.to(self.device)
            weight = windows.weight.sum()
            totals += torch.stack([self.validation_loss(windows) * weight, weight])
        self.validation_step_outputs.append(totals)

    def on_validation_epoch_end(self) -> None:
        totals = self.all_gather(self.validation_step_outputs.pop()).reshape(-1, 2).sum(0)
        total, weight = totals.tolist()
        if weight == 0:
            raise ValueError(
                f"The validation rows (val_size={self.val_size}) hold no observed target with a "
                "weight above 0. Raise val_size, or set it to 0."
            )
        # A search ranks on this, and NaN does not sort.
        loss = total / weight if math.isfinite(total) else math.inf
        self.log_dict({"ptl/val_loss": loss, "valid_loss": loss}, batch_size=1)
        self.valid_trajectories.append((self.global_step, loss))
        if loss < self._best[0] and not self.trainer.sanity_checking:
            self._best = (loss, copy_of_state(self))

    def on_train_end(self) -> None:
        self._average.swap()
        loss, state = self._best
        if state:
            self.load_state_dict(state)
            best = torch.tensor(loss)
            self.trainer.callback_metrics.update({"ptl/val_loss": best, "valid_loss": best})
        if self._calibration:
            self.widening.fill_(self._calibration.widening())

    def forget_fit(self) -> None:
        """Drop what only a running fit needs; the trainer holds all the data."""
        self.trainer = None
        self.zero_grad()
        for name in ("_unread", "_best", "_average", "_calibration", "_blending"):
            self.__dict__.pop(name, None)


def _rate_share(step: int, steps: int) -> float:
    warm_up = max(1, round(WARM_UP * steps))
    return min((step + 1) / warm_up, 1) * (1 - (1 - FINAL_RATE) * step / steps)


class WeightAverage:
    """A running mean of the weights over roughly the last fifth of the steps so far."""

    def __init__(self, parameters: list[Tensor]) -> None:
        self.parameters = parameters
        self.averages = [parameter.detach().clone() for parameter in parameters]

    @torch.no_grad()
    def update(self, step: int) -> None:
        if self.parameters:
            torch._foreach_lerp_(self.averages, self.parameters, 1 / max(AVERAGED_SHARE * step, 1))

    def swap(self) -> None:
        """Put the averages in use, or the trained weights back."""
        for parameter, average in zip(self.parameters, self.averages, strict=True):
            parameter.data, average.data = average.data, parameter.data
