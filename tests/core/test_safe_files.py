"""Damaged files, full disks, remote stores, and saves that outlive their libraries."""

import json
import shutil
from pathlib import Path

import fsspec
import holidays
import pandas as pd
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from neuralforecast import NeuralForecast

from nf_timexer import TimeXer
from nf_timexer.checkpoint import stores
from nf_timexer.core import saved_freq
from nf_timexer.core.folder import STAGE
from nf_timexer.data import holiday_dates
from tests.core.helpers import PER_SERIES, assert_equal, built_in, dated, fitted
from tests.helpers import waves

DF = dated(waves(steps=40))


@pytest.fixture(scope="module")
def nf():
    return fitted([PER_SERIES.tiny(max_steps=1), built_in()], DF)


def test_a_full_disk_leaves_the_older_model(nf, tmp_path, monkeypatch):
    nf.models[0].save(path := tmp_path / "new" / "model")
    before, write = path.read_bytes(), stores.write

    def half(system, path, content):
        write(system, path, content[:100])
        raise OSError("full")

    monkeypatch.setattr(stores, "write", half)
    with pytest.raises(OSError, match="full"):
        TimeXer(4).save(path)
    assert path.read_bytes() == before and list(path.parent.iterdir()) == [path]


def test_one_changed_bit_is_refused_in_every_file(nf, tmp_path):
    nf.save(tmp_path)
    nf.models[0].save(tmp_path / "alone")
    for file in tmp_path.iterdir():
        whole = file.read_bytes()
        for place in (12, 40, len(whole) // 2, len(whole) - 5):
            file.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
            with pytest.raises(ValueError, match=r"damaged|truncated"):
                TimeXer.load(file) if file.name == "alone" else NeuralForecast.load(tmp_path)
        file.write_bytes(whole)


def test_a_save_touches_nothing_outside_its_folder(nf, tmp_path):
    folder, mine = tmp_path / "saved", tmp_path / "mine.safetensors"
    nf.save(folder)
    mine.write_text("mine")
    index = folder / "configuration.json"
    index.write_text(index.read_text().replace("TimeXer_0", "../mine"))
    nf.save(folder, overwrite=True)
    (folder / STAGE).symlink_to(tmp_path)
    with pytest.raises(FileExistsError, match="is a link"):
        nf.save(folder, overwrite=True)
    with pytest.raises(ValueError, match="cannot name a file"):
        NeuralForecast([PER_SERIES.tiny(), built_in(alias="../out")], "D").save(tmp_path / "other")
    assert set(tmp_path.iterdir()) == {folder, mine}


class Server(MemoryFileSystem):
    """Like SFTP, it takes its host and password from the URL, and cannot copy."""

    protocol = "server"
    cp_file = fsspec.AbstractFileSystem.cp_file

    def __init__(self, host, password):
        assert (host, password) == ("host", "secret")
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return fsspec.utils.infer_storage_options(path)["path"].rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(path):
        found = fsspec.utils.infer_storage_options(path)
        return {name: found.get(name) for name in ("host", "password")}


def test_a_store_with_a_password_and_no_copying_saves_and_loads(nf):
    fsspec.register_implementation("server", Server, clobber=True)
    url = "server://me:secret@host/kept"
    for _ in range(2):
        nf.save(url, overwrite=True)
        nf.models[0].save(f"{url}/alone")
    assert_equal(NeuralForecast.load(url, trust_remote=True).predict(), nf.predict())
    assert TimeXer.load(f"{url}/alone", trust_remote=True).plan == nf.models[0].plan


def test_a_frequency_outlives_its_name(nf, tmp_path):
    nf.save(tmp_path / "now")
    saved = json.loads((tmp_path / "now/configuration.json").read_text())["configuration"]
    offset = saved["nf_timexer"]["offset"]
    assert NeuralForecast.load(tmp_path / "now").freq == "D"
    assert (
        saved_freq.as_meant("gone", offset) == saved_freq.as_meant("h", offset) == pd.offsets.Day()
    )

    old = ["M", "Q-DEC", "A-JUN", "15T", "1H30T", "W-SAT", "MS", "ms", "1m"]
    new = ["ME", "QE-DEC", "YE-JUN", "15min", "1h30min", "W-SAT", "MS", "ms", "1m"]
    assert [saved_freq.as_meant(name, None) for name in old] == new
    shutil.copytree(Path(__file__).parents[1] / "saved/format_5", tmp_path / "old")
    index = tmp_path / "old/configuration.json"
    index.write_text(index.read_text().replace('"freq": "D"', '"freq": "24H"'))
    assert NeuralForecast.load(tmp_path / "old").freq == "24h"


def test_a_save_keeps_the_holidays_that_it_learnt(tmp_path, monkeypatch):
    nf = fitted(
        PER_SERIES.tiny(max_steps=1, holidays="DK", linear_share=None), DF[DF["ds"] < "2021-02"]
    )
    before, today = nf.predict(), holidays.country_holidays
    nf.save(tmp_path)

    def with_sundays(*arguments, **keywords):
        days = today(*arguments, **keywords)
        days.update(list(pd.date_range("2021", "2022", freq="W").date))
        return days

    monkeypatch.setattr(holidays, "country_holidays", with_sundays)
    monkeypatch.setattr(holiday_dates, "_dates", holiday_dates._dates.__wrapped__)
    assert not nf.predict().equals(before)
    NeuralForecast.load(tmp_path).save(tmp_path, overwrite=True)
    assert_equal(NeuralForecast.load(tmp_path).predict(), before)
