"""A program written against a release keeps working, so surface.txt may only gain."""

from pathlib import Path

import pytest


@pytest.mark.cdk
def test_signatures_flags_and_variables_are_those_of_the_snapshot():
    from tests.release.surface import surface

    assert surface() == Path(__file__).with_name("surface.txt").read_text().splitlines()
