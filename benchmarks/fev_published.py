"""Scaled quantile losses as published in github.com/autogluon/fev (Apache-2.0).

They are from commit 1bc95fd, and Timestral's from f9e2c7d.
"""

import pandas as pd

PUBLISHED = pd.DataFrame.from_dict(
    {
        "epf_be": [0.5033, 0.4746, 0.5501, 0.626, 0.807],
        "epf_de": [0.4911, 0.4805, 0.46, 0.509, 1.0961],
        "epf_fr": [0.3618, 0.3122, 0.3377, 0.3967, 0.554],
        "epf_np": [0.6581, 0.5372, 0.6353, 0.6896, 1.3025],
        "epf_pjm": [0.3816, 0.3653, 0.3694, 0.3455, 0.5976],
        "proenfo_gfc14": [0.4301, 0.2707, 0.5398, 0.3993, 0.6915],
        "rohlik_orders_1D": [0.9592, 0.9393, 1.678, 1.2025, 1.2529],
        "rohlik_orders_1W": [1.2997, 1.3426, 1.9053, 1.4646, 1.4545],
        "rossmann_1D": [0.2835, 0.2492, 0.8529, 0.9239, 0.3412],
        "rossmann_1W": [0.3077, 0.2743, 0.8717, 0.8271, 0.6779],
        "uci_air_quality_1H": [0.7983, None, 1.1602, 1.1338, 1.3325],
        "uci_air_quality_1D": [1.0461, None, 1.4774, 1.3967, 2.0278],
        "fred_md_2025/cee": [3.4682, None, 6.9393, 7.6925, 4.3179],
        "hospital": [0.686, None, 0.7967, 0.8156, 1.0844],
        "ETT_1H": [0.883, None, 0.9521, 0.951, 1.2996],
        "ETT_1D": [1.1315, None, 1.3482, 1.2802, 1.4351],
        "ETT_1W": [2.3201, None, 2.5703, 2.8039, 3.0028],
        "jena_weather_1H": [0.353, None, 0.4411, 0.4676, 0.5708],
        "jena_weather_1D": [1.1113, None, 1.831, 1.5716, 1.9679],
    },
    orient="index",
    columns=["Chronos-2", "Timestral-209M", "PatchTST", "TFT", "LightGBM"],
)
WITH_COVARIATES = PUBLISHED.index[:13]
