import polars as pl
import pytest

from fuzzrec import Scale, read

STARS = [1, 2, 3, 4, 5, 4, 5, 3] * 20


def table(values):
    return pl.DataFrame({"user": range(len(values)), "item": 1, "rating": values})


@pytest.mark.parametrize(
    ("written", "meant", "scale"),
    [
        (["4/5", "3,5 / 5", "n/a"], [4, 3.5], (1, 5)),
        (["4/10", "3/10"], [4, 3], (1, 10)),
        (["4 Stars", "1 star", "2"], [4, 1, 2], (1, 5)),
        (["4.0 out of 5 stars", "0.5 out of 5 stars"], [4, 0.5], (0.5, 5)),
        (["★★★★☆", "⭐⭐"], [4, 2], (1, 5)),
        (["Like", "dislike", None], [1, 0], (0, 1)),
    ],
)
@pytest.mark.parametrize("type", [pl.String, pl.Categorical])
def test_ratings_in_words(written, meant, scale, type):
    data = read(table(pl.Series(written, dtype=type)))
    assert (data.rating.tolist(), data.scale) == (meant, Scale(*scale))


@pytest.mark.parametrize("written", [["4/5", "4/10"], ["4/5", "6/5"], ["4", "like"], ["4", "4/5/2024"]])
def test_words_that_do_not_fit_are_refused_as_written(refusal, written):
    assert f"row 2, column 'rating': {written[1]!r}" in refusal(read, table(written))


@pytest.mark.parametrize("strays", [[45], [7], [99] * 80, [-1] * 30, [0] * 200])
def test_a_stray_value_does_not_stretch_the_scale(refusal, strays):
    frame = table(STARS + strays)
    message = refusal(read, frame)
    assert "row 161" in message
    assert f"--unrated={strays[0]}" in message
    assert read(frame, unrated=strays[0]).scale == Scale(1, 5)
    assert len(read(frame, scale=message.rpartition("--scale=")[2].rstrip("."))) == len(frame)


@pytest.mark.parametrize("levels", [range(6), range(11), range(1, 11), range(-10, 11), range(101), [0, 1]])
def test_a_scale_that_is_all_in_use_passes(levels):
    assert read(table(list(levels) * 30)).scale == Scale(levels[0], levels[-1])


def test_counts_without_a_header_are_not_taken_for_ratings(file, refusal):
    path = file(" / ".join(f"{user},1,{1000 // user}" for user in range(1, 200)))
    assert '--column "count=3"' in refusal(read, path)
    assert read(path, columns="count=3").implicit


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [("feedback", "like", "dislike"), ("voted_up", "true", "false"), ("x", "5/5", "1/5")],
)
def test_verdicts_under_an_unknown_name_are_not_purchases(file, refusal, name, good, bad):
    path = file(f"u,i,{name} / 1,7,{good} / 1,8,{bad}")
    assert f"rating={name}" in refusal(read, path)
    first, second = read(path, columns={"rating": name}).rating
    assert first > second
