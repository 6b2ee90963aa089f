import functools
import hashlib
import http.server
import threading

import pandas as pd
import pytest

from nf_timexer import datasets
from nf_timexer.datasets import benchmarks

EPF = """date, Grid load forecast, Wind power forecast,OT
2013/1/1 0:00,42,27,31.5
2013/1/1 1:00,41,24,30.5
"""
ETT = "date,HUFL,OT\n2016-07-01 00:00:00,5.5,30.5\n2016-07-01 01:00:00,6.5,27.5\n"


@pytest.fixture
def served(tmp_path, monkeypatch):
    (tmp_path / "NP.csv").write_text(EPF)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(benchmarks, "EPF_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(benchmarks.pooch, "os_cache", lambda _: tmp_path / "cache")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield tmp_path
        server.shutdown()


def test_a_download_is_cached(served, monkeypatch):
    monkeypatch.setitem(benchmarks.SHA256, "NP", hashlib.sha256(EPF.encode()).hexdigest())
    df = datasets.load_epf("NP")
    assert df.iloc[1].to_dict() == {
        "unique_id": "NP",
        "ds": pd.Timestamp("2013-01-01 01:00"),
        "y": 30.5,
        "load": 41,
        "wind": 24,
    }
    (served / "NP.csv").unlink()
    assert datasets.load_epf("NP").equals(df)


def test_a_download_with_another_checksum_is_refused(served):
    with pytest.raises(ValueError, match="SHA256"):
        datasets.load_epf("NP")


def test_ett_is_read_from_a_folder_as_series_or_with_covariates(tmp_path):
    (tmp_path / "ETTh1.csv").write_text(ETT)
    assert datasets.load_ett("ETTh1", tmp_path).groupby("unique_id")["y"].sum().to_dict() == {
        "HUFL": 12,
        "OT": 58,
    }
    assert datasets.load_ett("ETTh1", tmp_path, target="OT")[["y", "HUFL"]].sum().tolist() == [
        58,
        12,
    ]
    with pytest.raises(ValueError, match=r"name must be one of.*'etth1'"):
        datasets.load_ett("etth1", tmp_path)


def test_the_sample_is_a_whole_year_with_its_absent_hours_masked():
    df, raw = datasets.load_bikes(), datasets.load_bikes(raw=True)
    assert len(df) == 8760 and df["available_mask"].sum() == len(raw) == 8645
    assert df.loc[df["available_mask"] == 1, "y"].tolist() == raw["y"].tolist()
    assert not df[datasets.BIKE_CALENDAR + datasets.BIKE_WEATHER].isna().any(axis=None)
