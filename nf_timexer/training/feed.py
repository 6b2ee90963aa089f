"""Feeds Lightning with windows."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice, repeat, takewhile
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from nf_timexer.config.plan import Schedule
from nf_timexer.config.settings import Training
from nf_timexer.data import windows
from nf_timexer.data.batch import Batch
from nf_timexer.data.panel import Panel
from nf_timexer.data.scaling import Scaler
from nf_timexer.data.summary import Split
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.training.objectives import Objective
from nf_timexer.training.training_set import TrainingSet

# With data on disk, this many steps are drawn from a table before the next is read.
STEPS_A_TABLE = 50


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
        tables: Sequence[Table],
        split: Split,
        scaler: Scaler,
        objective: Objective,
        training: Training,
        schedule: Schedule,
        inference_batch_size: int,
        seed: int,
        partitioned: bool = False,
    ) -> None:
        super().__init__()
        self.tables, self.split, self.partitioned = tables, split, partitioned
        self.scaler, self.objective, self.schedule, self.seed = scaler, objective, schedule, seed
        self.epoch_steps = min(training.val_check_steps, schedule.steps)
        self.inference_batch_size = inference_batch_size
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
        return batch.to(device) if batch else batch

    def largest_set(self) -> TrainingSet:
        return self._training_set(int(np.argmax(self._window_counts)))

    def _batches(self, rng: np.random.Generator, holding_out: bool) -> Iterator[Batch]:
        def of_table(index: int) -> Iterator[Batch]:
            size, dropout = self.schedule.batch_size, self.schedule.lookback_dropout
            return self._training_set(index).batches(size, dropout, rng, holding_out)

        if len(self.tables) == 1:
            yield from of_table(0)
        share = np.array(self._window_counts) / np.mean(self._window_counts)
        steps = np.ceil(share * min(STEPS_A_TABLE, self.schedule.steps / len(self.tables)))
        while True:
            for index in rng.permutation(np.flatnonzero(steps)):
                yield from islice(of_table(index), int(steps[index]))

    def _validation(self) -> Iterator[Batch]:
        for index in range(len(self.tables)):
            panel = self._training_set(index).panel
            for cutoffs in self._validation_cutoffs(panel):
                yield self.objective.validation_batch(self.scaler, panel, cutoffs, self.split)

    def _validation_cutoffs(self, panel: Panel) -> list[Cutoffs]:
        """This rank's batches."""
        (val_size, test_size), layout = self.split, panel.layout
        distances = test_size + np.arange(val_size, layout.h - 1, -self.rules.step_size)
        cutoffs = windows.rolling(panel.table, distances, layout.joint)
        batches = list(cutoffs.split(self.inference_batch_size))
        trainer = self.trainer
        return batches if self.partitioned else batches[trainer.global_rank :: trainer.world_size]

    def _training_set(self, index: int) -> TrainingSet:
        if index not in self._loaded:
            self._loaded.clear()
            panel = Panel(self.tables[index], self.scaler.layout)
            self._loaded[index] = TrainingSet(panel, self.rules, self.scaler, self.objective)
        return self._loaded[index]
