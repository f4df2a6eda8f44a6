import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fuzzrec import FuzzrecError, Partition, Scale
from fuzzrec.fuzzy.membership import engagement, label, liked, liking, nearness, possibilities, ranked
from fuzzrec.fuzzy.partition import PARTITIONS
from fuzzrec.similarity.sets import SIMILARITIES, SetPairs, Sizes
from tests.reference import formulas


@pytest.mark.parametrize(
    "printed", [(1, 0.683), (1, 0.537, 0.467), (1, 0.438, 0.350, 0.288), (1, 0.366, 0.272, 0.211, 0.168)]
)
def test_rank_memberships_are_the_papers(printed):
    assert ranked(np.arange(len(printed)) + 1, len(printed)) == pytest.approx(printed, abs=1e-3)


def test_the_other_rank_memberships():
    assert ranked(np.array([1, 2, 4]), 4, "reciprocal").tolist() == [1, 0.5, 0.25]
    assert ranked(np.array([1, 2, 4]), 4, "crisp").tolist() == [1, 1, 1]


def measured(name, a, b):
    a, b = np.array(a, float), np.array(b, float)
    sizes = [Sizes(x.sum(), x @ x, x.max()) for x in (a, b)]
    return SIMILARITIES[name](SetPairs(np.minimum(a, b).sum(), a @ b, *sizes, len(a)))


@pytest.mark.parametrize(
    ("name", "fuzzy", "crisp"),
    [
        ("jaccard", 0.24, 0.40),
        ("cosine", 0.25, 0.58),
        ("proximity", 0.55, 0.65),
        ("proximity-printed", -0.45, -0.73),
    ],
)
def test_the_papers_two_films(name, fuzzy, crisp):
    a, b = np.array([1, 0, 0.44, 0.35, 0.29]), np.array([0, 1, 0.41, 0.47, 0])
    assert measured(name, a, b) == pytest.approx(fuzzy, abs=0.006)
    assert measured(name, a > 0, b > 0) == pytest.approx(crisp, abs=0.006)


def test_possibilities_are_the_printed_rows_and_their_mirrors():
    rows = possibilities(liking(np.array([10, 7.75, 1, 8.875]), Scale(1, 10)))
    expected = [
        [0, 0, 0.2, 0.55, 1],
        [0, 0.25, 0.5, 1, 0.5],
        [1, 0.55, 0.2, 0, 0],
        [0, 0.125, 0.35, 0.775, 0.75],
    ]
    assert rows == pytest.approx(np.array(expected))
    assert [label(x) for x in (0, 0.25, 0.5, 1)] == [
        "strongly disliked",
        "disliked",
        "indifferent",
        "strongly liked",
    ]


def test_the_middle_of_a_scale_is_not_liked():
    assert liked(liking(np.array([0.4, 0.55]), Scale(0.1, 0.7))) == pytest.approx([0, 0.75])


def test_any_event_is_liked_and_more_saturate():
    grades = engagement(np.array([0.01, 1, 2, 1e3, 1e9]))
    assert grades[0] > 0.5
    assert (np.diff(grades) > 0).all()
    assert grades[-1] < 1


@given(st.sampled_from(list(PARTITIONS)), st.floats(-5, 6))
def test_partitions_match_the_reference_on_any_scale(name, value):
    partition = PARTITIONS[name]
    expected = formulas.partition_memberships(partition.cores, value)
    stretched = value * 5 if partition.over == "deviation" else (value - 3) * 5
    assert partition.memberships(np.array([value]), Scale(1, 5))[0] == pytest.approx(expected, abs=1e-9)
    assert partition.memberships(np.array([stretched]), Scale(-10, 10))[0] == pytest.approx(
        expected, abs=1e-9
    )


@pytest.mark.parametrize(
    "cores", [[1], [2, 1], [(1, 3), (2, 5)], [1, 1], [1, float("nan")], [(1, 2, 3), 4], ["a", "b"]]
)
def test_a_bad_partition_is_refused(cores):
    with pytest.raises(FuzzrecError, match="cores"):
        Partition(cores)


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [([3, 5], (1, 5)), ([0.5, 4], (0.5, 5)), ([0, 4], (0, 5)), ([-10, 3], (-10, 3)), ([500], (0, 500))],
)
def test_the_smallest_usual_scale(ratings, scale):
    assert Scale.holding(np.array(ratings, float)) == Scale(*scale)


@pytest.mark.parametrize("numbers", [[1990, 1991, 1996, 2020], [5, 6, 12, 5000]])
def test_nearer_numbers_overlap_more(numbers):
    sets = nearness(np.array(numbers, float))
    table = np.zeros((4, sets.column.max() + 1))
    table[sets.row, sets.column] = sets.value
    overlap = [formulas.set_similarity("jaccard", table[0], row) for row in table]
    assert 1 == overlap[0] > overlap[1] > overlap[2] > overlap[3] == 0
