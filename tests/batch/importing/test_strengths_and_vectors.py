import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from vicino_core.errors import VicinoError


@pytest.mark.parametrize(
    "text",
    [
        "user,item,strength\nu,a,0.25\nu,b,\nu,c,1\n",
        "user;item;Share watched\nu;a;0,25\nu;b;\nu;c;1\n",
        "user,item,strength\nu,a,25%\nu,b,\nu,c,100 %\n",
        "user,item,percent_watched\nu,a,25\nu,b,NULL\nu,c,100\n",
    ],
)
def test_shares_are_read_as_people_write_them(events, text):
    assert events(text, "strength") == [0.25, None, 1]


def test_a_share_out_of_range_is_refused(refusal):
    assert "'80' is no share from 0 to 1" in refusal("user,item,strength\nu,a,80\n")
    assert "both 'strength' and 'plays'" in refusal("user,item,strength,plays\nu,a,1,3\n")


def test_counts_map_onto_strengths_in_order(events, refusal):
    strengths = events("user,track,plays\nu,a,1\nu,b,10\nu,c,1000\nu,d,0\n", "strength")
    assert strengths == pytest.approx([0.37, 0.72, 0.9], abs=0.005)
    assert events("user,artist,weight\nu,a,10\n", "strength", count_column="weight") == strengths[1:2]
    assert "'-2' is not a count" in refusal("user,track,plays\nu,a,-2\n")


@pytest.mark.parametrize(
    "source",
    [
        'id,embedding\na,"[0.5, -1e-1, 2]"\nb,\n',
        "id,vector\na,0.5 -0.1 2\nb,NULL\n",
        "id,vector\na,[ 0.5 -0.1  2. ]\nb,[]\n",
        "id\tvector\na\t0,5;-0,1;2\nb\t\n",
        '{"id": "a", "vector": [0.5, -0.1, 2]}\n{"id": "b"}\n',
        pd.DataFrame({"id": ["a", "b"], "vector": [np.array([0.5, -0.1, 2]), None]}),
        pa.table({"id": ["a", "b"], "vector": pa.array([[0.5, -0.1, 2], None], pa.list_(pa.float32()))}),
    ],
)
def test_vectors_are_read_in_their_usual_forms(catalogue, source):
    items = catalogue(source)
    assert (items["a"].vector, items["b"].vector) == (np.float32([0.5, -0.1, 2]).tobytes(), None)
    assert items["a"].fields is None


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("1 2", "does not have 3 numbers"), ("1 ... 3", "finite numbers"), ("1 nan 3", "finite numbers")],
)
def test_a_damaged_vector_is_refused(catalogue, cell, cause):
    with pytest.raises(VicinoError, match=f"line 3.*{cause}"):
        catalogue(f"id,vector\na,1 2 3\nb,{cell}\n")


def test_a_description_also_passes_through_and_a_flag_called_vector_only_does(catalogue):
    item = catalogue("id,title,description,vector\na,Logo,A round logo,yes\n")["a"]
    assert (item.description, item.vector) == ("A round logo", None)
    assert item.field_values() == {"description": "A round logo", "vector": "yes"}
