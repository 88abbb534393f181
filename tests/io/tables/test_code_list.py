import pytest

import xcdask

TITLES = {"01": ["Crops"], "011": ["Rice, wild"], "012": ["Café"], "02": ["Wood"], "021": ["Oak"]}
PARENTS = {"011": "01", "012": "01", "021": "02"}


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "codes.csv").write_text(text, options.get("encoding", "utf-8"))
        return xcdask.read_codes(tmp_path / "codes.csv", **options)

    return read


@pytest.mark.parametrize(
    "heading", ["code;title", " Code ; Title", "NACE code;NACE title", "NAICS12;Description"]
)
def test_codes_stay_as_they_are_written(read, heading):
    rows = "01;Crops\n011;Rice, wild\n\n 012 ;  Café \n02;Wood\n021;Oak\n021;Oak\n"
    codes = read(f"{heading}\n{rows}", encoding="cp1252")
    assert (codes.titles, codes.hierarchy) == (TITLES, None)


@pytest.mark.parametrize(
    "text",
    [
        "Part;Part Title;Kind;Kind Title\n01;Crops;011;Rice, wild\n01;Crops;012;Café\n"
        "02;Wood;021;Oak",
        "key;kind_name;kind_code;part_name;part_id\n1;Rice, wild;011;Crops;01\n"
        "2;Café;012;Crops;01\n3;Oak;021;Wood;02",
        "code1;title1;code2;title2\n01;Crops;;\n;;011;Rice, wild\n;;012;Café\n02;Wood;021;Oak",
    ],
)
def test_a_pair_of_columns_for_each_level_gives_the_hierarchy(read, text):
    codes = read(text)
    assert (codes.titles, codes.hierarchy) == (TITLES, PARENTS)
    assert read(text, levels=[1]).parents()["011"] == "0"


def test_a_code_may_have_several_titles_or_be_saved_as_a_float(read):
    assert read("code,title,parent\n7.0,a,\n7.0,b,\n8.0,,7\n").titles == {"7": ["a", "b"], "8": []}


@pytest.mark.parametrize(
    "text, cause",
    [
        ("a,b\n1,x\n", "needs the columns 'code' and 'title'"),
        ("code,title\n", "has no codes"),
        ("code,title\n1,a\n,b\n", "row 2 of the data has a title, but no code"),
        ("code,title\n1.23457E+11,a\n", "row 1 of the data: .* lost its digits"),
        ("a,a name,b,b name\n1,x,5,z\n2,y,5,z\n2,y,6,z\n2,y,7,z\n", "5 has two parents, 1 and 2"),
    ],
)
def test_a_doubtful_list_is_refused(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


def test_levels_and_a_hierarchy_exclude_each_other():
    with pytest.raises(ValueError, match="give one"):
        xcdask.CodeList(levels=[2], hierarchy=PARENTS)
