"""Multi-head attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nf_timexer.layers.kernels import Dropout, Linear, attention_by_head

# On a CPU the fused kernel only overtakes two matrix products at about this many tokens.
FUSED_FROM_TOKENS = 96
# On this few windows, it gains by being one call.
FUSED_TO_WINDOWS = 4


class Weights(nn.Module):
    """Turns scores into attention weights. Attention maps watch it with a forward hook."""

    def __init__(self) -> None:
        super().__init__()
        self.watched = False

    def forward(self, scores: Tensor) -> Tensor:
        if scores.is_cpu and scores.shape[-1] < 16:
            # torch's kernel is several times slower on rows shorter than a vector register.
            return scores.movedim(-1, 0).softmax(0).movedim(0, -1).contiguous()
        return scores.softmax(-1)


class SelfAttention(nn.Module):
    """Every token attends to every token."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.project = Linear(width, 3 * width)
        self.weights = Weights()
        self.dropout = Dropout(dropout)
        self.output = Linear(width, width)

    def forward(self, tokens: Tensor, earlier_scores: list[Tensor] | None = None) -> Tensor:
        """Map `... M D` to the same shape.

        With `earlier_scores`, the last entry is added to this layer's scores and the sum is
        appended: residual attention (arXiv 2012.11747).
        """
        count, width = tokens.shape[-2:]
        projected = self.project(tokens).view(-1, count, 3, self.heads, width // self.heads)
        dropout = self.dropout.p * self.training
        # Without gradients, as in a frozen encoder, MPS's fused kernel refuses dropout.
        may_not_fuse = dropout and not (tokens.is_cpu or tokens.is_cuda)
        if earlier_scores is not None or self.weights.watched or may_not_fuse:
            mixed = self._spelt_out(projected, earlier_scores)
        elif not tokens.is_cpu or count >= FUSED_FROM_TOKENS or len(projected) <= FUSED_TO_WINDOWS:
            query, key, value = projected.permute(2, 0, 3, 1, 4)
            mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout)
            mixed = mixed.transpose(1, 2)
        else:
            quick = None if dropout else attention_by_head(projected, self.scale)
            mixed = self._spelt_out(projected) if quick is None else quick
        return self.output(mixed.reshape(tokens.shape))

    def _spelt_out(self, projected: Tensor, earlier_scores: list[Tensor] | None = None) -> Tensor:
        """`B M 3 H d` to `B M H d`."""
        batch = (len(projected), self.heads)
        query, key, value = projected.permute(2, 0, 3, 1, 4).flatten(1, 2)
        scores = (query * self.scale).bmm(key.mT).unflatten(0, batch)
        if earlier_scores is not None:
            scores = scores + earlier_scores[-1] if earlier_scores else scores
            earlier_scores.append(scores)
        weights = self.dropout(self.weights(scores))
        return weights.flatten(0, 1).bmm(value).unflatten(0, batch).transpose(1, 2)


class CrossAttention(nn.Module):
    """One query a series attends to a token of every series, and to its own covariates' tokens."""

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads = heads
        self.scale = (width // heads) ** -0.5
        self.query = Linear(width, width)
        self.key_value = Linear(width, 2 * width)
        self.weights = Weights()
        self.dropout = Dropout(dropout)
        self.output = Linear(width, width)

    def forward(self, queries: Tensor, variates: Tensor) -> Tensor:
        """`queries` is `B N D`; `variates` is `B N 1+C D`, with the series' own token first."""
        batch, series, count, _ = variates.shape
        if series == count == 1 and not (self.training or self.weights.watched):
            # A lone token gets all the attention, whatever the query.
            return self.output(self.key_value(variates[:, 0]).chunk(2, -1)[1])
        query = (
            (self.query(queries) * self.scale).view(batch, series, self.heads, -1).transpose(1, 2)
        )
        pairs = self.key_value(variates).view(batch, series, count, 2, self.heads, -1)
        key, value = pairs.permute(3, 0, 4, 1, 2, 5)  # B H N 1+C d
        if series == 1:
            scores = (query.unsqueeze(-2) * key).sum(-1)
            mixed = (self.dropout(self.weights(scores)).unsqueeze(-1) * value).sum(-2)
        else:
            # Scoring the two kinds apart keeps the cost at N (N + C), not N N C.
            own_scores = (query.unsqueeze(-2) * key[..., 1:, :]).sum(-1)
            scores = torch.cat([query @ key[..., 0, :].mT, own_scores], -1)
            shared, own = self.dropout(self.weights(scores)).split([series, count - 1], -1)
            mixed = shared @ value[..., 0, :] + (own.unsqueeze(-1) * value[..., 1:, :]).sum(-2)
        return self.output(mixed.transpose(1, 2).flatten(2))
