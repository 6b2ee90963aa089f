"""Transformer encoder blocks."""

from dataclasses import dataclass

from torch import Tensor, nn

from nf_timexer.layers.attention import SelfAttention, Weights
from nf_timexer.layers.kernels import Dropout, Linear

ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU}


@dataclass(frozen=True)
class EncoderSize:
    """The settings that the blocks of a network share."""

    width: int
    heads: int
    layers: int
    feed_forward: int
    dropout: float = 0.0
    attention_dropout: float = 0.0
    covariate_dropout: float = 0.0
    activation: str = "relu"
    pre_norm: bool = False
    batch_norm: bool = False
    residual_attention: bool = False


class TokenBatchNorm(nn.BatchNorm1d):
    """Batch normalisation of the last axis."""

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.flatten(0, -2)).view_as(tokens)


class Residual(nn.Module):
    """A sublayer with its dropout, skip connection and norm."""

    def __init__(self, sublayer: nn.Module, size: EncoderSize) -> None:
        super().__init__()
        self.sublayer = sublayer
        self.dropout = Dropout(size.dropout)
        self.norm = (TokenBatchNorm if size.batch_norm else nn.LayerNorm)(size.width)
        self.pre_norm = size.pre_norm

    def forward(self, tokens: Tensor, *context: object) -> Tensor:
        if self.pre_norm:
            return tokens + self.dropout(self.sublayer(self.norm(tokens), *context))
        return self.norm(tokens + self.dropout(self.sublayer(tokens, *context)))


class Block(nn.Module):
    """Self-attention, then a feed-forward network."""

    def __init__(self, size: EncoderSize) -> None:
        super().__init__()
        attention = SelfAttention(size.width, size.heads, size.attention_dropout)
        feed_forward = nn.Sequential(
            Linear(size.width, size.feed_forward),
            ACTIVATIONS[size.activation](),
            Dropout(size.dropout),
            Linear(size.feed_forward, size.width),
        )
        self.attend = Residual(attention, size)
        self.feed_forward = Residual(feed_forward, size)

    def forward(self, tokens: Tensor, earlier_scores: list[Tensor] | None = None) -> Tensor:
        return self.feed_forward(self.attend(tokens, earlier_scores))


class Encoder(nn.Module):
    """A stack of blocks over `... M D`, with a closing norm when the blocks are pre-norm."""

    def __init__(self, size: EncoderSize) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(Block(size) for _ in range(size.layers))
        self.norm = nn.LayerNorm(size.width) if size.pre_norm else nn.Identity()
        self.residual_attention = size.residual_attention

    def attention_weights(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, Weights)]

    def forward(self, tokens: Tensor) -> Tensor:
        scores: list[Tensor] | None = [] if self.residual_attention else None
        for block in self.blocks:
            tokens = block(tokens, scores)
        return self.norm(tokens)
