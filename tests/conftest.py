import atexit
import gc
import os
import shutil
import sys
import tempfile
import zlib
from collections import defaultdict
from pathlib import Path

# Left alone, Ray asks cloud metadata addresses who hosts it and looks up a public route. These
# settings and the file below stop that, and must be in place before Ray is imported.
HOME = tempfile.mkdtemp()
atexit.register(shutil.rmtree, HOME, ignore_errors=True)
Path(HOME, "ray_bootstrap_config.yaml").write_text("{}")
os.environ.pop("RAY_ADDRESS", None)
os.environ.pop("RAY_STORAGE", None)
os.environ.update(
    HOME=HOME,
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
    TUNE_DISABLE_AUTO_INIT="1",
    SPARK_LOCAL_IP="127.0.0.1",
    # A short run never repays Java's optimising compiler.
    JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Dspark.ui.enabled=false"
    " -Dspark.sql.codegen.wholeStage=false",
    MASTER_ADDR="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo0" if sys.platform == "darwin" else "lo",
    MPLBACKEND="agg",
    OMP_NUM_THREADS="1",
)

import pytest  # noqa: E402
import torch  # noqa: E402
from hypothesis import settings  # noqa: E402

from tests.helpers import BLENDED, MODES, Mode  # noqa: E402

torch.set_num_threads(1)
gc.freeze()  # or each full collection would walk all that torch and Ray have imported
atexit.register(gc.unfreeze)  # or triton reports its objects as leaked
gc.set_threshold(50_000, 10, 10)
settings.register_profile("quick", max_examples=40, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--all-modes", action="store_true", help="run every case on every model")


def pytest_collection_modifyitems(config, items):
    """A test runs on one blended model and one lone network. Its cases take turns among them."""
    tests = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for item in items * (not config.getoption("--all-modes")):
        arguments = item.callspec.params.values() if hasattr(item, "callspec") else ()
        for mode in (x for x in arguments if isinstance(x, Mode)):
            case = tuple(id(x) for x in arguments if x is not mode)
            tests[item.originalname][case][mode.blended].append(item)
    dropped = set()
    for name, cases in tests.items():
        for turn, kinds in enumerate(cases.values(), zlib.crc32(name.encode())):
            kinds = list(kinds.values())
            dropped.update(item for modes in kinds for item in modes)
            if len(cases) > 1:
                turn, kinds = turn // len(kinds), [kinds[turn % len(kinds)]]
            dropped.difference_update(modes[turn % len(modes)] for modes in kinds)
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


def over(modes):
    return pytest.fixture(params=modes, ids=str)(lambda request: request.param)


mode = over(MODES + BLENDED)
lone_network = over(MODES)
joint = over([mode for mode in MODES + BLENDED if mode.joint])
per_series = over([mode for mode in MODES + BLENDED if not mode.joint])
one_of_each = over(list({mode.model: mode for mode in reversed(MODES)}.values()))
