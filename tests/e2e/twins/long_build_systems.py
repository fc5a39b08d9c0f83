"""Run by `make compare-twins`: the emulated halves take minutes."""

import pytest
from support.twins import assert_same_packages_without_twins


@pytest.mark.parametrize("system", ["cmake", "meson", "autotools"])
def test_packages_are_the_same_without_twins(driver, tmp_path, system):
    assert_same_packages_without_twins(driver, system, tmp_path)
