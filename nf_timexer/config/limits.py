"""Sizes that are refused before memory runs out. All lie far above ordinary use."""

from nf_timexer.layers.encoder import EncoderSize
from nf_timexer.layers.window import Shape

MAX_STEPS_IN_WINDOW = 100_000
MAX_JOINT_SERIES = 4_096
MAX_LAYERS = 256
MAX_PATCHES = 4_096
MAX_PARAMETERS = 1_000_000_000
MAX_VALUES_IN_STEP = 5_000_000_000  # 20 GB of float32
VALUES_IN_INFERENCE = 500_000_000


def check_joint_series(count: int) -> None:
    if count > MAX_JOINT_SERIES:
        raise ValueError(
            f"A joint model takes at most {MAX_JOINT_SERIES:,} series, got {count:,}: attention "
            "between series grows with their square. Use TimeXer or PatchTSTx without n_series, "
            "which forecast any number of series one by one."
        )


def _patches(shape: Shape, stride: int) -> int:
    return (shape.lookback + shape.patched_ahead) // stride + 1


def check_network(shape: Shape, size: EncoderSize, stride: int) -> None:
    if (patches := _patches(shape, stride)) > MAX_PATCHES:
        raise ValueError(
            f"A window would have {patches:,} patches, one every {stride} steps, and the limit is "
            f"{MAX_PATCHES:,}. Raise patch_len, and stride if you set it, or lower input_size."
        )
    blocks = size.layers * size.width * (8 * size.width + 2 * size.feed_forward)
    head = patches * size.width * shape.horizon * shape.outputs
    tables = sum(c.cardinality * c.width for c in shape.categories + shape.static_categories)
    if (parameters := blocks + head + tables) > MAX_PARAMETERS:
        raise ValueError(
            f"The network would have about {parameters:,} parameters, and the limit is "
            f"{MAX_PARAMETERS:,}. Lower hidden_size={size.width}, the number of layers, "
            f"h={shape.horizon} or categorical_cardinalities."
        )


def values_a_window(shape: Shape, size: EncoderSize, stride: int) -> int:
    """Roughly the floats that training holds for one window of one series."""
    patches = _patches(shape, stride)
    block = patches * (12 * size.width + 2 * size.feed_forward + size.heads * patches)
    inputs = (shape.lookback + shape.horizon) * 12 * (1 + shape.temporal)
    return size.layers * block + inputs


def check_batch(windows: int, series: int, values: int) -> None:
    if (total := windows * series * values) > MAX_VALUES_IN_STEP:
        raise ValueError(
            f"A step of {windows:,} windows of {series:,} series would take about "
            f"{4 * total / 1e9:,.0f} GB. Lower windows_batch_size, input_size or hidden_size."
        )


def most_inference_windows(series: int, values: int) -> int:
    """The batch size changes no forecast, so one that is too large is lowered and not refused."""
    return max(1, VALUES_IN_INFERENCE // (series * values))
