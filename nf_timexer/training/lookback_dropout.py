"""Look-back dropout: hides the older part of some training windows.

A window that comes round many times is learnt by heart. Cut at a new place each time, and scaled by
what is left, it never looks the same twice, and the network leans on old steps only where they pay.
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
