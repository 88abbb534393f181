"""Hierarchy files as people save them, and hierarchies that are no forest."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

import xcdask
from tests.problems import FOREST, text_like, weights
from tests.reference import path_to

PARENTS = {1: None, 2: 1, 3: 2, 4: 2, 9: None, 10: 9}


def read(tmp_path, content, name="tree.txt"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return xcdask.read_hierarchy(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        "1 2 3\n1 2 4\n9 10\n",
        "2 3\n1 2\n2 4\n9 10\n2 3",
        "\ufeff# paths\r\n1 2 3\r\n\r\n  1   2 4 \r\n9 10\r\n",
        "1 2 3\r1 2 4\r9 10\r",
        "1\t2 3\n1 2 4\n9\t10\t\n",
        "1 2 3\t\n1 2 4\n9 10\n",
        "1\u00a02 3\n1 2 4  # a leaf\n9 10\n",
        '1,2,3\n"1", "2", "4"\n9,10,\n,,\n',
        '"1"\t"2"\t"3"\n"1"\t"2"\t"4"\n"9"\t"10"\n',
        "1;2;3\n1;2;4\n9;10;\n",
        "1 > 2 > 3\n1 > 2 > 4\n9 > 10\n",
        "parent,child\n,1\n1,2\n2,3\n2,4\n9,10\n",
        "Child_ID\tParent_ID\n2\t1\n3\t2\n4\t2\n10\t9\n",
        "sep=;\nOur taxonomy\nchild;parent\n2;1\n3;2\n4;2\n10;9\n",
        ",id,name,parent_id\n0,1,a,\n1,2,b,1.0\n2,3,c,2.0\n3,4,d,2.0\n4,9,e,\n5,10,f,9.0\n",
        'Category ID,Parent ID,note\n1,NULL,"a\tb"\n2,1\n3,2\n4,2\n10,9\n',
        "Topics, March\ntopic_id;parent_topic_id;note\n1;NA\n2;1;a, b\n3;2;x > y\n4;2\n10;9\n",
        "id,category_id,name,parent_id\n51,1,a,\\N\n52,2,b # 2,1\n53,3,c,2\n54,4,d,2\n55,10,e,9\n",
        "topic parent\n1 -1\n2 1\n3 2\n4 2\n10 9\n",
        "id,name,parent\n51,1,\n52,2,1\n53,3,2\n54,4,2\n55,10,9\n",
        "parent children\n1 2\n2 3 4\n9 10\n",
        "Parent,Children,\n2,3,4\n1,2,\n9,,\n9,10,\n",
        "1 1\n1 2\n2 3\n2 4\n9 9\n9 10\n",
        "1,2,3\n1,2,4\n9,10,10\n",
        "child,parent\n1,1\n2,1\n3,2\n4,2\n10,9\n",
        "parent: None  child: 1  child-description: No Description\nparent: 1\tchild: 2\n"
        "parent: 2 child: 3 child-description: A, B\nparent: 2 child: 4\nparent: 9 child: 10\n",
        "# Version: 1\n1 - Tools\n2 - Tools > Saws, Files\n3 - Tools > Saws, Files > Other\n"
        "4 - Tools > Saws, Files > Big\n9 - Toys\n10 - Toys > Other\n",
        "1,Tools,,\n2,Tools,Saws,\n3,Tools,Saws,Other\n4,Tools,Saws,Big\n9,Toys,,\n10,Toys,Other,\n",
        "1\tTools\n2\tTools > Saws\n3\tTools > Saws > A\n4\tTools > Saws > B\n9\tX\n10\tX > A\n",
        "parent\tchild\n\t1\n1\t2\n2\t3\n2\t4\n9\t10\n",
        "sep=;\n1;2;3\n1;2;4\n9;10;\n",
        "Warengruppen,,\n,,\nEbene A,Ebene B,Ebene C\n1,2,3\n1,2,4\n9,10,\nTotal,,6\n",
        "Segment Code,Family Code,Class Code\n1,2,3\n1,2,4\n9,10,\n",
        "Our tree\n1 2 3\n1 2 4\n9 10\nTotal: 6 nodes\n",
        "child,parent\n2,1\n3,2\n4,2\n10,9\nGrand Total,4\n",
    ],
)
def test_the_same_forest_however_it_is_written(tmp_path, content):
    assert read(tmp_path, content) == PARENTS


def test_names_that_only_resemble_a_heading_or_a_whole_number(tmp_path):
    assert read(tmp_path, "Parenting,Childcare\n") == {"Parenting": None, "Childcare": "Parenting"}
    assert read(tmp_path, "1 1.0\n1 1.1\n") == {1: None, "1.0": 1, "1.1": 1}
    assert read(tmp_path, "people,work,boss\npeople,parent,child\n")["child"] == "parent"
    assert read(tmp_path, "child,parent\nNA,World\nUS,NA\n")["US"] == "NA"


def test_inner_nodes_of_one_name_are_told_apart_by_their_paths(tmp_path):
    found = read(tmp_path, "goods,food,other,e\ngoods,toys,other,f\n")
    assert path_to("e", found) == ["goods", "food", "goods > food > other", "e"]
    assert path_to("f", found) == ["goods", "toys", "goods > toys > other", "f"]


def test_numbers_that_are_part_of_the_names_are_no_ids(tmp_path):
    found = read(tmp_path, "1 - Tools\n1 - Tools > 11 - Saws\n")
    assert found == {"1 - Tools": None, "11 - Saws": "1 - Tools"}


@pytest.mark.parametrize("heading", ["Category,Subcategory,Product", '"V1","V2"', "source,target"])
def test_other_headings(tmp_path, heading):
    assert read(tmp_path, f"{heading}\nfood,tea\nfood,rice\n").keys() == {"food", "tea", "rice"}


@pytest.mark.parametrize("line", ["A,A01", "Finance,Annual report 1", "export goods,saw 2"])
def test_a_first_line_that_is_a_path_is_kept(tmp_path, line):
    assert len(read(tmp_path, f"{line}\n1,11\n1,12\n")) == 5


def test_a_heading_over_words_and_a_root_that_is_called_total(tmp_path):
    found = read(tmp_path, "Level 1,Sub-category\nTotal,1\nTotal,2\n")
    assert found == {"Total": None, 1: "Total", 2: "Total"}


def test_an_open_file_and_one_that_inflates_without_end(tmp_path, monkeypatch):
    assert xcdask.read_hierarchy(io.StringIO("\ufeff1 2\r\n1 3\r")) == {1: None, 2: 1, 3: 1}
    monkeypatch.setattr("xcdask._io.readers.lines.MAX_LENGTH", 1000)
    with pytest.raises(ValueError, match="over 1,000 characters"):  # and not that it is cut short
        read(tmp_path, gzip.compress(b"0\n" * 10**6)[:-9], "tree.gz")


def test_a_root_may_be_its_own_parent_in_a_dict():
    model = xcdask.TopDownSVC({0: 0, 1: 0, 2: 0}).fit(np.eye(2), [1, 2])
    assert model.nodes_.tolist() == ["0", "1", "2"]


def test_labels_may_be_written_as_the_file_writes_them(tmp_path):
    model = xcdask.TopDownSVC(read(tmp_path, "a,0.0\na,1.0\n")).fit(np.eye(2), ["0.0", "1.0"])
    assert model.predict(np.eye(2)).tolist() == ["0.0", "1.0"]


@pytest.mark.parametrize("blank", [np.nan, pd.NA, ""], ids=repr)
def test_a_blank_parent_makes_a_root(blank, tmp_path):
    model = xcdask.TopDownSVC({0: "a", 1: "a", 2: blank, "a": blank}).fit(np.eye(3), range(3))
    model.set_params(C=7).save(tmp_path)
    assert model.nodes_.tolist() == ["a", "0", "1", "2"]
    loaded = xcdask.load(tmp_path)
    assert (loaded.hierarchy, loaded.C) == ({0: "a", 1: "a", 2: None, "a": None}, 1)


@pytest.mark.parametrize("slip", ["CAFÉ", "Café.", "Ｃafé"])
def test_a_slip_that_cuts_a_branch_off_is_pointed_out(tmp_path, slip):
    with pytest.warns(UserWarning, match="is read as a root, and not as the node 'Caf"):
        read(tmp_path, f"Places,Café\n{slip},1\n")


def test_both_unicode_forms_of_a_name_are_one_node(tmp_path):
    found = read(tmp_path, "Café,the\u0301\nCafe\u0301,b\n")
    assert found == {"Café": None, "thé": "Café", "b": "Café"}
    assert xcdask.TopDownSVC(found).fit(np.eye(2), ["the\u0301", "b"]).score(np.eye(2)[1:], ["b"])


def test_names_and_compression(tmp_path):
    text = "Arts, Crafts\tFilm noir\t007\nArts, Crafts\tCafé\nalone\n"
    assert read(tmp_path, gzip.compress(text.encode()), "tree.tsv.gz") == {
        "Arts, Crafts": None,
        "Film noir": "Arts, Crafts",
        "007": "Film noir",
        "Café": "Arts, Crafts",
        "alone": None,
    }


@pytest.mark.parametrize(
    "content, message",
    [
        ("1 2 3\n1 4 3\n", "line 2: the node 3 has two parents, 2 and 4"),
        ("1 2\n2 3\n3 1\n", "cycle: 1 → 3 → 2 → 1"),
        ("5 6\n6 5\n", "cycle: 5 → 6 → 5"),
        (
            "Root\tfood\ttools\ttoys\nfood\tbread\tfruit\n",
            "2 is neither .* parent and children",
        ),
        ("food bread fruit\ntools saws drills\n", "no node has two children. If each line"),
        ("all food tools\nfood bread\ntools saws\n", "2 is neither .* parent and children"),
        ("Goods\nfood,bread\nfood,fruit\n", "line 1: 'Goods' may be a title"),
        ("Shop taxonomy\nfood bread\nfood fruit\n", "may be a title"),
        ("Code,Title,Class Code\n1,Tools,11\n1,Tools,12\n", "both codes and titles"),
        ("parent: Root child: AA\nAA BB\n", "line 2: 'AA BB' is not `parent: A child: B`"),
        ("Root: food tools\n", "'Root:' is punctuation, or ends with a colon"),
        ("a -> b\n", "'->' is punctuation"),
        ("goods,food,other\ngoods,toys,other\n", "other has two parents, .* need two names"),
        ("id,name,parent\n2,Fruit, veg,1\n", "line 2 has more cells than the heading's 3"),
        ("topic,size,parent\na,1,b\n", "which column has the nodes"),
        ("# nothing\n", "has no nodes"),
        ("1 2\n".encode("utf-16"), "not UTF-8"),
        ("1 2\n".encode("utf-16-le"), "line 1: it has a zero byte"),
        ('a,"b\n', "line 1: unexpected end"),
        ("a\tb\tc\na b d\n", "line 2: 'a b d' has spaces, but other lines are separated by"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "hierarchy, message",
    [
        (None, "must be a dict"),
        ({0: "a", 1: "a"}, "class 2 is not in the hierarchy"),
        ({0: 1, 1: 2, 2: 0}, "cycle: 0 → 1 → 2 → 0"),
        ({0: "a", 1: "a", 2: ["a", "b"]}, "only one parent, but 2 has"),
        ({0: "a", 1: "a", 2: "a", "2": "b"}, "node 2 has two parents"),
    ],
)
def test_an_estimator_refuses_too(hierarchy, message):
    with pytest.raises(ValueError, match=message):
        xcdask.HierarchicalSVC(hierarchy).fit(np.eye(3), [0, 1, 2])


@pytest.mark.slow
def test_a_chain_deeper_than_python_s_stack():
    hierarchy = {n: n + 1 for n in range(5000)}
    for estimator in (xcdask.HierarchicalSVC, xcdask.TopDownSVC):
        model = estimator(hierarchy, C=10).fit(np.eye(2), ["0", "2500"])
        assert model.predict(np.eye(2)).tolist() == ["0", "2500"]


def test_top_down_takes_the_best_child_at_each_step(tmp_path):
    X, y = text_like(400, 20, 500)
    model = xcdask.TopDownSVC(FOREST, fit_intercept=True).fit(X[:200], y[:200])
    scores, names = X @ weights(model).T + model.intercept_, model.nodes_.tolist()
    paths = {c: [names.index(str(n)) for n in path_to(c, FOREST)] for c in model.classes_.tolist()}
    paths[0].append(names.index("0", names.index("0") + 1))  # it is an inner node too
    expected = []
    for row in scores:
        left, depth = paths, 0
        while len(left) > 1:
            best = max((path[depth] for path in left.values()), key=row.__getitem__)
            left, depth = {c: path for c, path in left.items() if path[depth] == best}, depth + 1
        expected += list(left)
    model.set_params(hierarchy=dict.fromkeys(FOREST))  # too late to matter
    model.save(tmp_path / "model")
    assert xcdask.load(tmp_path / "model").predict(X).tolist() == expected
    assert model.classes_[model.decision_function(X).argmax(axis=1)].tolist() == expected
    with pytest.raises(TypeError, match="linear"):
        xcdask.theory.margin_bound(model, X, y)
