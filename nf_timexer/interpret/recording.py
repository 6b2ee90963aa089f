"""Records attention weights and gates with forward hooks, so the normal path pays nothing."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from nf_timexer.data.panel import Panel
from nf_timexer.data.table import Cutoffs, Table
from nf_timexer.inference.predictor import Predictor
from nf_timexer.layers.attention import Weights


def record(
    predictor: Predictor, table: Table, rows: np.ndarray, chosen: np.ndarray
) -> dict[str, np.ndarray]:
    """Each kind of map as `chosen series, layer, ...`, averaged over `rows`: `cutoffs N`."""
    # A copy is watched, since other threads may be forecasting with the original.
    network: Any = deepcopy(predictor.network)
    scaler, layout = predictor.scaler(), predictor.plan.layout
    panel = Panel(table, layout)
    totals: dict[str, Any] = defaultdict(float)
    size = predictor.inference_batch_size(len(panel))
    everyone = np.arange(len(panel))[None]
    groups = (
        [everyone] if layout.joint else np.array_split(chosen[:, None], -(-len(chosen) // size))
    )
    with torch.no_grad():
        for cutoff in rows:
            parts = defaultdict(list)
            for series in groups:
                batch = scaler.to_forecast(panel, Cutoffs(series, cutoff[series]))
                with _watching(network.watched()) as seen:
                    network(batch.to(predictor.device).window)
                for kind, layers in seen.items():
                    # Series come first in patch attention, and after the heads where they are the
                    # queries.
                    if kind in ("variates", "series"):
                        layers = [weights.transpose(1, 2) for weights in layers]
                    stacked = torch.stack(
                        [x if kind == "patches" else x.flatten(0, 1) for x in layers], 1
                    )
                    parts[kind].append(stacked[chosen] if layout.joint else stacked)
            for kind, part in parts.items():
                totals[kind] += torch.cat(part).float().cpu().numpy() / len(rows)
    return dict(totals)


@contextmanager
def _watching(modules: dict[str, list[nn.Module]]) -> Iterator[dict[str, list[Tensor]]]:
    seen: dict[str, list[Tensor]] = {kind: [] for kind in modules}
    with ExitStack() as stack:
        for kind, group in modules.items():
            for module in group:
                stack.enter_context(
                    module.register_forward_hook(
                        lambda _, __, output, kind=kind: seen[kind].append(output)
                    )
                )
                if isinstance(module, Weights):
                    module.watched = True
        yield seen
