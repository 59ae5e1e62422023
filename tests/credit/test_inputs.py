"""The tables of [credit] as they are published, and what is wrong with others."""

import re

import numpy as np
import pytest

from riskcl import InputError
from riskcl.job.outcome import warnings_of
from tests import credit_jobs as jobs

MATRIX = [[0.9, 0.08, 0.015, 0.005], [0.06, 0.8, 0.1, 0.04], [0.01, 0.09, 0.8, 0.1], [0, 0, 0, 1]]


def changed(name, old, new):
    assert old in jobs.FILES[f"{name}.csv"]
    return {name: jobs.FILES[f"{name}.csv"].replace(old, new)}


@pytest.mark.parametrize(
    "matrix",
    [
        "From/To,A,BBB,B,D\nB,.01,.09,.8,.1\nA,.9,.08,.015,.005\nBBB,.06,.8,.1,.04\nD,-,,0,1\n",
        "One year\n,A,BBB,B,Default\na,90%,8%,1.5%,0.5%\nBBB,6%,80%,10%,4%\nB,1%,9%,80%,10%\n",
        "rating,A,BBB,B,D,NR\nA,81,7.2,1.35,.45,10\nBBB,3,40,5,2,50\nB,1,9,80,10,0\nNR,0,0,0,0,100\n",
        "rating;A;BBB;B;WR;Def;Total\nA;81;7,2;1,35;10,01;0,45;100\nBBB;3;40;5;49,99;2;100\nB;1;9;80;0;10;100\n",
    ],
)
def test_a_matrix_is_read_as_published(tmp_path, matrix):
    job = jobs.job_of(tmp_path, transitions=matrix)
    np.testing.assert_allclose(job.portfolio.book.credit.transitions, MATRIX, atol=1e-15)
    assert warnings_of(job, {}) == []


def test_notches_are_ratings_of_their_own(tmp_path):
    job = jobs.job_of(
        tmp_path,
        transitions="rating,B+,B,B-,CCC/C,D\nB-,1,2,90,4,3\nB,3,91,2,3,1\n",
        issuers="issuer,rating,recovery\nACME,B-,0.4\nBOLT,b,0.4\n",
        market=jobs.FILES["market.csv"] + "spread/B+,0.04\nspread/B-,0.06\nspread/CCC,0.1\n",
    )
    credit = job.portfolio.book.credit
    np.testing.assert_allclose(100 * credit.transitions[credit.rating], [[1, 2, 90, 4, 3], [3, 91, 2, 3, 1]])


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            changed("portfolio", "2e6,ACME", "2e6,ACNE"),
            "row 3 (id short), column 'issuer': 'ACNE' is not one",
        ),
        (changed("issuers", "ACME,BBB", "ACME,BB"), "row 2, column 'rating': 'BB' is not a rating of"),
        (changed("issuers", "BOLT,B", "ACME,B"), "row 3, column 'issuer': 'ACME' is repeated"),
        (changed("issuers", "40%", "40"), "column 'recovery': '40' is not from 0 to 1"),
        (changed("issuers", "20%", "50%"), "'50%' is too large for a beta"),
        (changed("issuers", "recovery_deviation", "recovery_dev"), "did you mean 'recovery_deviation'"),
        (changed("issuers", "economy", "economi"), "'driver/economi': is not a factor of the scenarios (did"),
        (
            {
                "issuers": "issuer,rating,recovery,driver/economy,spot/BOLT\n"
                "ACME,B,0,0.6,0.6\nBOLT,B,0,0.6,-0.9\n"
            },
            "issuer 'ACME': its loadings have a variance of 1.08",
        ),
        (changed("market", "spread/A,0.005\n", ""), "'ACME' is rated BBB, and its migration needs spread/A,"),
        (
            changed("transitions", "6,80", "6,70"),
            "row 3, column 'rating': 'BBB' is a row that sums to 90, not",
        ),
        (changed("transitions", "6,80", "-6,92"), "row 3, column 'A': '-6' is negative"),
        (changed("transitions", "\nB,1,9,80,10", ""), "'B' has no row in"),
        (changed("transitions", "BBB,B,D", "BBB,D,B"), "and default last"),
        (
            {"transitions": "rating,BBB,B\nBBB,90,10\nB,10,90\n"},
            "'B' is the last column, which must be default",
        ),
        (
            {"transitions": "rating,A,B,BBB,D\nB,1,80,9,10\nBBB,6,10,80,4\n"},
            "the column B stands before BBB; put the columns in order",
        ),
        ({"transitions": "rating,Ba1,Baa3,D\nBa1,90,9,1\n"}, "the column Ba1 stands before Baa3"),
        ({"transitions": "to,BBB,B\nBBB,90,5\nB,9,85\nD,1,10\n"}, "its rows are not; transpose it"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, files, words):
    with pytest.raises(InputError, match=re.escape(words)):
        jobs.job_of(tmp_path, **files)


def test_a_file_offers_only_drivers_and_they_should_be_standard_normals(tmp_path):
    from_file, random = '[scenarios]\nfile = "scenarios.csv"\nunshocked = ["*"]\n', np.random.default_rng(0)
    for deviation, count in ((1, 0), (2, 1)):
        rows = "driver/economy,spot/BOLT\n" + "".join(f"{x},0.01\n" for x in random.normal(0, deviation, 500))
        warnings = jobs.job_of(tmp_path, from_file, scenarios=rows).warnings
        assert sum("independent standard normals, which these are not" in each for each in warnings) == count
    with pytest.raises(InputError, match="'spot/BOLT': is not a driver"):
        jobs.job_of(tmp_path, from_file, scenarios=rows, **changed("issuers", "driver/economy", "spot/BOLT"))


def test_what_credit_leaves_out_gets_a_warning(tmp_path):
    portfolio = jobs.FILES["portfolio.csv"] + "deposit,cash,Bonds,1,BANK,,,,\nuntied,spot,Shares,1,,,,,BOLT\n"
    rest = jobs.DRAWN.replace('["*"]', '["spread/BBB"]')
    warnings = "\n".join(warnings_of(jobs.job_of(tmp_path, rest, portfolio=portfolio), {}))
    assert "so their issuer has no effect: deposit" in warnings
    assert "give them all the same: share, untied" in warnings
    assert "shocks spread/A, so migration reads today's level" in warnings
    stresses = '[scenarios]\nsource = "stress"\nstresses.up = { "rate/USD" = 0.01 }\n'
    job = jobs.job_of(tmp_path, stresses)
    assert job.portfolio.book.credit is None and "no effect on named stresses" in job.warnings[0]


@pytest.mark.parametrize(
    ("rows", "count"), [("weak,80,10,10\nstrong,9,90,1", 1), ("weak,90,0,10\nstrong,0,99,1", 0)]
)
def test_own_ratings_from_worst_to_best_get_a_warning_if_any_migrates(tmp_path, rows, count):
    job = jobs.job_of(
        tmp_path,
        transitions=f"rating,weak,strong,D\n{rows}\n",
        issuers="issuer,rating,recovery\nACME,strong,0.4\nBOLT,weak,0.4\n",
        market=jobs.FILES["market.csv"] + "spread/weak,0.04\nspread/strong,0.01\n",
    )
    assert sum("weak counts as better than strong" in each for each in job.warnings) == count
