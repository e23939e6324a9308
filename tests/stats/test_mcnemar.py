import numpy as np
import pytest
from statsmodels.stats.contingency_tables import mcnemar as oracle

from evalcore.stats.mcnemar import mcnemar


def with_counts(only_champion, only_challenger):
    counts = [only_champion, only_challenger, 30, 11]
    champion_right, challenger_right = np.repeat([1, 0, 1, 0], counts), np.repeat([0, 1, 1, 0], counts)
    labels = np.arange(sum(counts)) % 2 == 0
    return mcnemar(labels, labels == champion_right, labels == challenger_right)


@pytest.mark.parametrize(("b", "c", "published"), [(6, 16, 0.052479), (2, 1, 1), (0, 0, 1)])
def test_published_values_are_reproduced(b, c, published):
    found = with_counts(b, c)
    assert (found.only_champion, found.only_challenger, found.customers) == (b, c, b + c + 41)
    assert found.p_value == pytest.approx(published, abs=1e-6)


@pytest.mark.parametrize(("b", "c"), [(0, 9), (40, 40), (700, 610), (50_000, 50_900)])
def test_it_equals_statsmodels(b, c):
    assert with_counts(b, c).p_value == pytest.approx(oracle([[0, b], [c, 0]], exact=True).pvalue)
