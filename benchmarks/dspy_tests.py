"""A pytest plug-in that runs DSPy's own tests of `GEPA` on puzzletune's class.

Run in a checkout of DSPy, with this checkout on PYTHONPATH:
    pytest -p benchmarks.dspy_tests --noconftest tests/teleprompt/test_gepa*.py
"""

import dspy
import pytest


@pytest.fixture(autouse=True)
def our_gepa(monkeypatch, tmp_path):
    """The libraries are loaded first, since one of the tests allows `compile` a second."""
    import puzzletune.optimization.job

    monkeypatch.setattr(dspy, "GEPA", puzzletune.GEPA)
    monkeypatch.setattr("puzzletune.teleprompter.gepa.new_out_folder", lambda: _new(tmp_path))
    yield
    dspy.configure(lm=None)


def _new(folder):
    return folder / f"run-{len(list(folder.iterdir()))}"
