import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

import fuzzrec
from fuzzrec.data import partitions
from tests.reference import generated, shop

pytest_plugins = ["tests.postgres"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs everything, so a skip there hides a test that should have run."""
    report = yield
    if report.skipped and os.environ.get("FUZZREC_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"Skipped although FUZZREC_NO_SKIPS is set: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def real_data():
    """The folder of real ratings, which may not be passed on with the project."""
    if not (folder := os.environ.get("FUZZREC_TEST_DATA")):
        pytest.skip("set FUZZREC_TEST_DATA to a folder with the real data sets")
    return Path(folder).resolve()


@pytest.fixture
def on_disk(tmp_path, monkeypatch):
    """Inside `with on_disk():`, a few thousand events are more than fit in memory, in partitions of 2,000."""

    def limited():
        (folder := tmp_path / "scratch").mkdir(exist_ok=True)
        monkeypatch.setenv("TMPDIR", str(folder))
        monkeypatch.setattr(tempfile, "tempdir", str(folder))
        monkeypatch.setattr(partitions, "EVENTS", 2000)
        return fuzzrec.using(memory="1MB")

    return limited


@pytest.fixture(scope="session")
def sample_model():
    """The default model on the bundled sample. Asking changes nothing, so all tests can share one fit."""
    return fuzzrec.Hybrid().fit(fuzzrec.read())


@pytest.fixture(scope="session")
def shop_model():
    """The default model on purchases with baskets, repeats and returns."""
    return fuzzrec.Hybrid().fit(fuzzrec.read(shop.orders(), generated.catalog(shop.ITEMS + 3)))
