"""The search for the largest batch that fits."""

import pytest

from estimator_kit.checking import memory_fit


@pytest.mark.parametrize("first", [1, 7, 64, 500])
def test_the_search_finds_every_edge(first):
    for edge in range(130):
        assert memory_fit.largest(lambda size, edge=edge: size <= edge, first, 100) >= min(
            edge, 100
        )
        assert memory_fit.largest(lambda size, edge=edge: size <= edge, first, 1000) == edge
