"""Look-back dropout: hides the older part of some training windows.

Over many epochs a network memorises its windows. A window that is cut at a new place each time, and
scaled by what is left, never looks the same twice, so the network uses old steps only where they
help.
"""

import torch

from nf_timexer.data.panel import Rows

MOST_HIDDEN = 0.9


def shorten(rows: Rows, lookback: int, chance: float) -> None:
    """With this chance, hide a window's oldest observed steps, and its covariates up to there."""
    if not chance:
        return
    seen = (~rows.target[..., :lookback].isnan()).cumsum(-1)
    chosen, share = torch.rand(2, *seen.shape[:2], 1)
    count = (MOST_HIDDEN * share * (chosen < chance) * seen[..., -1:]).long()
    hidden = (seen <= count) & (count > 0)
    rows.target[..., :lookback].masked_fill_(hidden, torch.nan)
    rows.covariates[..., :lookback].masked_fill_(hidden.unsqueeze(2), torch.nan)
