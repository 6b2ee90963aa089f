"""The one progress bar of a search."""

import math

from tqdm import tqdm

from nf_timexer.search.trials import Outcome


class Progress(tqdm):
    """Counts the trials and then the final fit, and shows the best loss so far."""

    def __init__(self, name: str, trials: int, show: bool) -> None:
        total = trials + 1 if trials >= 0 else None
        super().__init__(desc=name, total=total, unit="fit", disable=not show)
        self.best = math.inf

    def ended(self, outcome: Outcome) -> None:
        self.best = min(self.best, outcome.loss)
        self.set_postfix(best_loss=self.best, refresh=False)
        self.update()
