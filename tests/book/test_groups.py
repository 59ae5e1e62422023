import numpy as np
import pytest

from riskcl.book.groups import Groups
from riskcl.errors import InputError

LABELS = {
    name: np.array(labels.split(","), object)
    for name, labels in {
        "book": "X,X,Y,Y,X",
        "issuer": "ACME,Oil/Gas,ACME,,ACME",
        "rating": "A,B,A,A,A",
        "sector": "Energy,Energy,Banks,Energy,Energy",
        "region": "Energy,EU,EU,EU,EU",
    }.items()
}


def members(groups):
    return {name: groups.instruments_in(row).tolist() for row, name in enumerate(groups.names)}


def test_hierarchies_cut_across_each_other():
    groups = Groups.by(LABELS, 5, ["book"], [["issuer"], ["rating", "sector"]])
    assert members(groups) == {
        "X": [0, 1, 4],
        "Y": [2, 3],
        "issuer=(none)": [3],
        "issuer=ACME": [0, 2, 4],
        "issuer=Oil%2FGas": [1],
        "rating=A": [0, 2, 3, 4],
        "rating=A/Banks": [2],
        "rating=A/Energy": [0, 3, 4],
        "rating=B": [1],
        "rating=B/Energy": [1],
    }
    assert groups.names == sorted(groups.names)
    row = groups.names.index("rating=A/Banks")
    assert (groups.parents[row], groups.labels[row], groups.hierarchy[row]) == ("rating=A", "Banks", 2)
    assert groups.sums(2.0 ** np.arange(5)).tolist() == [19, 12, 8, 21, 2, 29, 4, 25, 2, 2, 31]


def test_hierarchies_share_a_group_but_not_a_name():
    shared = Groups.by(LABELS, 5, [], [["rating", "sector"], ["rating", "book"]])
    assert shared.names.count("rating=A") == 1 and "rating=A/X" in shared.names
    with pytest.raises(InputError, match="different groups named 'rating=A/Energy'"):
        Groups.by(LABELS, 5, [], [["rating", "sector"], ["rating", "region"]])


def test_part_of_a_book_has_the_groups_of_its_own_labels():
    hierarchies, chosen = (["book"], [["issuer"], ["rating", "sector"]]), np.array([4, 1])
    whole = Groups.by(LABELS, 5, *hierarchies)
    part, rows = whole.take(chosen)
    own = Groups.by({name: labels[chosen] for name, labels in LABELS.items()}, 2, *hierarchies)
    assert members(part) == members(own)
    assert [[*whole.names, "total"][row] for row in rows] == [*own.names, "total"]
    assert part.sums(np.array([1.0, 2.0])).tolist() == own.sums(np.array([1.0, 2.0])).tolist()
