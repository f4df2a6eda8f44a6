import pytest

import fuzzrec

FLAGS = "--cap", "genres=2", "--boost", "year>=2000:1.5", "--pin", "Titanic", "--pin", "96,130"


def test_the_options_are_the_librarys_rules(run, films):
    model = fuzzrec.load(films)
    titanic = model.data.catalog.table.filter(title="Titanic (1997)")["item"][0]
    rules = {"cap": {"genres": 2}, "boost": {"year>=2000": 1.5}, "pin": [titanic, 96, 130]}
    for command, table in {
        ("recommend", films, "--like", 211): model.recommend(ratings={211: 5}, **rules),
        ("similar", films, "--item", 211): model.similar(211, **rules),
    }.items():
        assert run(*command, *FLAGS, "--format", "json").items == table["item"].cast(str).to_list()
    assert "pinned at place 2" in run("explain", films, "--like", 211, "--item", 96, *FLAGS).out
    assert "They change the nDCG of popular by" in run("evaluate", "--model", "popular", *FLAGS).out


@pytest.mark.parametrize(
    "flags", [("--cap", "genres"), ("--cap", "nope=2"), ("--boost", "year>=2000"), ("--pin", "zzzzqq")]
)
def test_an_error_names_the_option(run, films, flags):
    assert run("recommend", films, "--user", 42, *flags).error.startswith(f"Error: {flags[0]}: ")
