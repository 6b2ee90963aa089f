"""Feeds Lightning with windows."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat, takewhile
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from nf_timexer.data import windows
from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference.backtest import sampled_cutoffs
from nf_timexer.inference.regressions import Regressions
from nf_timexer.training.module import TrainingModule
from nf_timexer.training.training_set import TrainingSet

# With data on disk, this many steps are drawn from a table before the next is read.
STEPS_A_TABLE = 50
# A window costs the regression far more than the network, so it validates on a sample of them.
BLENDED_WINDOWS = 2048


class Loader:
    """The first `length` batches of the iterator that `start` returns."""

    def __init__(self, start: Callable[[], Iterator[Any]], length: int) -> None:
        self.start, self.length = start, length

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Any]:
        return islice(self.start(), self.length)


class Feed(pl.LightningDataModule):
    """Draws windows from all rows of all series, with one table in memory at a time.

    Lightning's epoch is `val_check_steps` steps. If `partitioned`, each rank has tables of its own.
    """

    trainer: pl.Trainer

    def __init__(
        self,
        module: TrainingModule,
        tables: Sequence[Table],
        split: Split,
        series: int,
        seed: int,
        partitioned: bool,
        regressions: Regressions,
    ) -> None:
        """`series` counts those of all tables, and `regressions` are the first table's."""
        super().__init__()
        predictor, training = module.predictor, module.predictor.config.training
        assert predictor.plan.schedule
        self.tables, self.split, self.partitioned, self.seed = tables, split, partitioned, seed
        self.predictor, self.objective, self.valid_loss = (
            predictor,
            module.objective,
            module.valid_loss,
        )
        self.scaler, self.schedule = predictor.scaler(), predictor.plan.schedule
        self.epoch_steps = min(training.val_check_steps, self.schedule.steps)
        self.inference_batch_size = predictor.inference_batch_size(series)
        self.regressions = [regressions, *(Regressions() for _ in range(1, len(tables)))]
        self.rules = windows.WindowRules(
            split.held_out,
            training.step_size,
            training.start_padding_enabled,
            *training.availability,
        )
        self._loaded: dict[int, TrainingSet] = {}
        self._stream: Iterator[Batch] = iter(())
        self._window_counts: list[int] = []
        self._validation_batches = 0

    def setup(self, stage: str) -> None:
        torch.manual_seed(self.seed + self.trainer.global_rank)
        for index in range(len(self.tables)):
            training_set = self._training_set(index)
            self._window_counts.append(len(training_set.windows))
            self._validation_batches += len(self._validation_cutoffs(training_set.panel))
        if not any(self._window_counts):
            held_out = self.rules.held_out
            where = f" before its last {held_out} rows (val_size + test_size)" * (held_out > 0)
            raise ValueError(
                "No window can train the model. Some series needs at least two observed targets"
                f"{where}, close enough to share a window. Pass more rows, or check "
                "available_mask, start_padding_enabled and training_data_availability_threshold."
            )
        rng = np.random.default_rng([self.seed, self.trainer.global_rank])
        steps = self.schedule.holdout_steps
        first = takewhile(lambda _: self.trainer.global_step < steps, self._batches(rng, True))
        self._stream = chain(first if steps else (), self._batches(rng, False))

    def train_dataloader(self) -> Loader:
        steps = self.trainer.max_steps if self.trainer.fast_dev_run else self.epoch_steps  # type: ignore[attr-defined]
        return Loader(lambda: self._stream, steps * self.trainer.accumulate_grad_batches)

    def val_dataloader(self) -> Loader:
        """Ranks with fewer batches make up the number with empty ones, or the others would wait."""
        strategy = self.trainer.strategy
        own = torch.tensor(self._validation_batches, device=strategy.root_device)
        return Loader(
            lambda: chain(self._validation(), repeat(())),
            int(strategy.reduce(own, reduce_op="max")),
        )

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch.to(device) if isinstance(batch, Batch) else batch

    def largest_set(self) -> tuple[TrainingSet, Regressions]:
        index = int(np.argmax(self._window_counts))
        return self._training_set(index), self.regressions[index]

    def _batches(self, rng: np.random.Generator, holding_out: bool) -> Iterator[Batch]:
        def of_table(index: int) -> Iterator[Batch]:
            size, dropout = self.schedule.batch_size, self.schedule.lookback_dropout
            return self._training_set(index).batches(size, dropout, rng, holding_out)

        if len(self.tables) == 1:
            yield from of_table(0)
        share = np.array(self._window_counts) / np.mean(self._window_counts)
        steps = np.ceil(share * min(STEPS_A_TABLE, self.schedule.steps / len(self.tables)))
        while True:
            for index in rng.permutation(np.flatnonzero(steps)).tolist():
                yield from islice(of_table(index), int(steps[index]))

    def _validation(self) -> Iterator[Any]:
        for index in range(len(self.tables)):
            panel = self._training_set(index).panel
            for cutoffs in self._validation_cutoffs(panel):
                yield self.objective.validation_batch(
                    self.scaler,
                    panel,
                    cutoffs,
                    self.split,
                    self.valid_loss,
                    self.regressions[index],
                )

    def _validation_cutoffs(self, panel: Panel) -> list[Cutoffs]:
        """This rank's batches."""
        layout = panel.layout
        count = BLENDED_WINDOWS // len(self.tables) + 1 if layout.history else sys.maxsize
        cutoffs = sampled_cutoffs(
            panel.table, layout.joint, self.split, layout.h, count, self.rules.step_size
        )
        batches = list(cutoffs.split(self.inference_batch_size))
        trainer = self.trainer
        return batches if self.partitioned else batches[trainer.global_rank :: trainer.world_size]

    def _training_set(self, index: int) -> TrainingSet:
        if index not in self._loaded:
            self._loaded.clear()
            panel = Panel(self.tables[index], self.scaler.layout).without_masked_rows()
            self._loaded[index] = TrainingSet(panel, self.rules, self.predictor, self.objective)
        return self._loaded[index]
