"""Gateformer as its paper describes it, on torch's layers: a reference for outputs and speed."""

import math

import torch
from torch import nn


class PlainGateformer(nn.Module):
    def __init__(self, h, lookback, patch_len, width, heads, feed_forward, layers, dropout):
        super().__init__()

        def encoder():
            layer = nn.TransformerEncoderLayer(
                width, heads, feed_forward, dropout, batch_first=True, norm_first=True
            )
            return nn.TransformerEncoder(
                layer, layers, nn.LayerNorm(width), enable_nested_tensor=False
            )

        self.patch_len, patches = patch_len, lookback // patch_len + 1
        self.whole, self.patch = nn.Linear(lookback, width), nn.Linear(patch_len, width)
        self.positions = torch.tensor(
            [
                [
                    (math.cos if i % 2 else math.sin)(p / 10_000 ** (i // 2 * 2 / width))
                    for i in range(width)
                ]
                for p in range(patches)
            ]
        )
        self.dropout = nn.Dropout(dropout)
        self.over_patches, self.over_series = encoder(), encoder()
        self.summary, self.head = nn.Linear(patches * width, width), nn.Linear(width, h)
        self.w1, self.w2, self.w3, self.w4 = (nn.Linear(width, width) for _ in range(4))

    def forward(self, y):
        """`windows, lookback, series` to `windows, h, series`."""
        mean, deviation = y.mean(1, keepdim=True), y.std(1, correction=0, keepdim=True)
        x = ((y - mean) / deviation).mT
        g = self.dropout(self.whole(x))
        patches = nn.functional.pad(x, (0, self.patch_len), "replicate").unfold(
            -1, self.patch_len, self.patch_len
        )
        tokens = self.dropout(self.patch(patches) + self.positions).flatten(0, 1)
        t = self.summary(self.over_patches(tokens).reshape(*x.shape[:2], -1))
        a = torch.sigmoid(self.w1(g) + self.w2(t))
        s = a * g + (1 - a) * t
        o = self.over_series(s)
        b = torch.sigmoid(self.w3(s) + self.w4(o))
        return self.head(b * s + (1 - b) * o).mT * deviation + mean
