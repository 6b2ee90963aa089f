"""Feeds Lightning with windows."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from neuralforecast.tsdataset import _DistributedTimeSeriesDataModule

from nf_timexer._host import sampling, statistics
from nf_timexer._host.drawing import TrainingSet
from nf_timexer._host.panel import Cutoffs
from nf_timexer._host.scaling import Batch
from nf_timexer._host.sources import Source

# With data on disk, this many steps are drawn from a group of series before the next is read.
STEPS_A_GROUP = 50


class Stream:
    """A whole fit as one epoch, which spares Lightning's work between epochs."""

    def __init__(self, batches: Iterator[Batch], length: int) -> None:
        self.batches, self.length = batches, length

    def __len__(self) -> int:
        return self.length

    def __iter__(self) -> Iterator[Batch]:
        return islice(self.batches, self.length)


class WindowData(pl.LightningDataModule):
    """Fits the model's statistics, then draws training windows from all rows of all series."""

    def __init__(self, dataset: Any, seed: int) -> None:
        super().__init__()
        self.dataset, self.seed = dataset, seed

    @property
    def model(self) -> Any:
        assert self.trainer is not None
        return self.trainer.lightning_module

    def setup(self, stage: str) -> None:
        model = self.model
        self.source = Source(self.dataset, model.layout, self.seed)
        self.rules = model.window_rules()
        self._loaded: dict[int, TrainingSet] = {}
        summaries, self.window_counts = [], []
        for index in range(len(self.source)):
            panel = self.source[index]
            model.check_targets(panel)
            held_out = self.rules.held_out
            count = len(self._training_set(index).windows)
            self.window_counts.append(count)
            batches = count / model.training_batch_size(len(panel))
            summaries.append(
                (statistics.moments(panel, held_out), panel.longest_span(held_out), batches)
            )
        if not any(self.window_counts):
            raise ValueError(
                f"No window can train {model!r}: one needs an observed target on each side of its "
                f"cutoff, outside the last {self.rules.held_out} rows (val_size + test_size). Hold "
                "out fewer rows, or check available_mask, start_padding_enabled and "
                "training_data_availability_threshold."
            )
        moments, spans, batches_a_pass = zip(*self._of_all_ranks(summaries), strict=True)
        model.adopt_statistics(statistics.pool(moments))
        model.adopt_longest_series(max(spans))
        trainer = model.trainer
        drawn = trainer.max_steps * trainer.accumulate_grad_batches * trainer.world_size
        model.adopt_passes(drawn / sum(batches_a_pass))
        self.scaler = model.window_scaler()

    def _of_all_ranks(self, summaries: list[Any]) -> list[Any]:
        return summaries  # every rank holds all the data

    def _own_share(self, batches: Iterator[Cutoffs]) -> Iterator[Cutoffs]:
        return islice(batches, self.model.global_rank, None, self.model.trainer.world_size)

    def train_dataloader(self) -> "Stream":
        trainer = self.model.trainer
        rng = np.random.default_rng([self.seed, self.model.global_rank])
        batches_a_step = trainer.accumulate_grad_batches
        first = islice(self._training_batches(rng, True), self.model.sparing_steps * batches_a_step)
        batches = chain(first, self._training_batches(rng, False))
        return Stream(batches, trainer.max_steps * batches_a_step)

    def _training_batches(self, rng: np.random.Generator, sparing: bool) -> Iterator[Batch]:
        model = self.model
        if len(self.source) == 1:
            yield from self._training_set(0).batches(self.scaler, rng, sparing)
        share = np.array(self.window_counts) / np.mean(self.window_counts)
        steps = np.ceil(share * min(STEPS_A_GROUP, model.trainer.max_steps / len(self.source)))
        while True:
            for index in rng.permutation(np.flatnonzero(steps)):
                batches = self._training_set(index).batches(self.scaler, rng, sparing)
                yield from islice(batches, int(steps[index]))

    def _training_set(self, index: int) -> TrainingSet:
        if index not in self._loaded:
            self._loaded.clear()
            self._loaded[index] = TrainingSet(self.model, self.source[index])
        return self._loaded[index]

    def spared_batches(self) -> Iterator[Batch]:
        """The same batches at every call."""
        return self._largest_set().spared_batches(self.scaler, np.random.default_rng(self.seed))

    def sample(self) -> tuple[Batch, torch.Tensor, torch.Tensor]:
        return self._largest_set().sample(self.scaler, np.random.default_rng(self.seed))

    def _largest_set(self) -> TrainingSet:
        return self._training_set(int(np.argmax(self.window_counts)))

    def transfer_batch_to_device(
        self, batch: Any, device: torch.device, dataloader_idx: int
    ) -> Any:
        return batch.to(device) if isinstance(batch, Batch) else batch

    def val_dataloader(self) -> list[int]:
        # One step a check, which loops over `validation_batches`: ranks may hold unequal shares.
        return [0]

    def validation_batches(self) -> Iterator[Batch]:
        model = self.model
        distances = model.test_size + np.arange(model.val_size, model.h - 1, -model.step_size)
        for index in range(len(self.source)):
            panel = self.source[index]
            batches = sampling.rolling(panel, distances, model.inference_batch_size(len(panel)))
            for cutoffs in self._own_share(batches):
                yield model.scored_batch(self.scaler, panel, cutoffs, model.test_size)


class PartitionData(WindowData):
    """On Spark, where each rank holds its own series and builds the model anew."""

    def __init__(self, dataset: Any, seed: int, model: Any) -> None:
        super().__init__(dataset, seed)
        self.weights = model.state_dict()
        self.frozen = {name for name, p in model.named_parameters() if not p.requires_grad}
        self.learning_rate = model.learning_rate

    def setup(self, stage: str) -> None:
        self.model.load_state_dict(self.weights)
        for name, parameter in self.model.named_parameters():
            parameter.requires_grad_(name not in self.frozen)
        self.model.learning_rate = self.learning_rate
        partition = _DistributedTimeSeriesDataModule(self.dataset)
        partition.setup(stage)
        self.dataset = partition.dataset
        super().setup(stage)

    def _of_all_ranks(self, summaries: list[Any]) -> list[Any]:
        ranks: list[Any] = [None] * torch.distributed.get_world_size()
        torch.distributed.all_gather_object(ranks, summaries)
        return [part for rank in ranks for part in rank]

    def _own_share(self, batches: Iterator[Cutoffs]) -> Iterator[Cutoffs]:
        return batches
