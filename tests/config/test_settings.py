"""A setting is declared once, and its default, flag and reference follow."""

from puzzletune.config.reference import default_config
from puzzletune.config.schema import GROUPS, FlatSettings
from puzzletune.core.bundled import bundled


def test_the_default_config_is_current():
    assert bundled("configs/default.yaml").read_text() == default_config(), "Run `make reference`."


def test_no_key_is_declared_twice():
    declared = [key for group in GROUPS.values() for key in group.model_fields]
    assert sorted(declared) == sorted(FlatSettings.model_fields)
