import pandas as pd
import pytest

from sklearn_fcx import datasets
from sklearn_fcx.constraints import Immutable, IncreaseImplies, NonDecreasing
from tests.helpers import boost, fit, make_acs, make_law, shared_file


@pytest.mark.parametrize(
    ("load", "shape", "target", "n_target"),
    [
        (datasets.load_adult, (32561, 8), 1, 7841),
        (datasets.load_german_credit, (1000, 20), "good", 700),
        (datasets.load_census, (199523, 23), 1, 12382),
    ],
)
def test_a_bundled_table_is_whole_credited_and_suits_its_rules(load, shape, target, n_target):
    table = load()
    assert (table.data.shape, (table.target == target).sum()) == (shape, n_target)
    assert table.data.notna().all(axis=None)
    assert "CC BY 4.0" in table.DESCR
    X, y = table.data[:1000], table.target[:1000]
    rules = {"constraints": table.constraints, "ordinal_features": table.ordinal_features}
    assert fit(X, boost(X, y), y, target=target, **rules).score(X[:10]) > 0


def test_german_levels_follow_the_codebook():
    first = datasets.load_german_credit().data.iloc[0]
    assert first[["checking", "savings", "employed", "housing"]].tolist() == [
        "overdrawn",
        "unknown or none",
        "7 years or more",
        "own",
    ]


def test_the_published_filter_and_an_unknown_rule():
    assert len(datasets.load_adult(published_filter=True).data) == 15691
    with pytest.raises(ValueError, match="'binary' or 'unary'"):
        datasets.load_adult(rule="ternary")


def test_law_drops_blanks_and_carries_its_rules(tmp_path):
    raw = make_law()
    raw.loc[0, "zgpa"] = None
    raw.to_csv(path := tmp_path / "law.csv", index=False)
    law = datasets.load_law(path)
    assert law.data["lsat"].tolist() == raw["lsat"][1:].tolist()
    assert law.constraints == [
        Immutable("male"),
        NonDecreasing("lsat", "tier"),
        IncreaseImplies("tier", "lsat"),
    ]
    assert datasets.load_law(path, rule="unary").constraints[1:] == [NonDecreasing("lsat")]


@pytest.mark.parametrize("income", [[0, 1], [False, True], [50_000, 50_001]])
def test_folktables_codes_become_words(income, tmp_path):
    raw = make_acs()[:2].assign(SCHL=[15, 21], OCCP=[3550, 4700], SEX=[1, 2], PINCP=income)
    raw.to_csv(path := tmp_path / "acs.csv")
    for source in (raw, path):
        X, y = datasets.load_folktables_adult(source, return_X_y=True)
        assert X[["education", "occupation", "gender"]].to_numpy().tolist() == [
            ["School, no diploma", "Management, science and arts", "Male"],
            ["Bachelors", "Sales and office", "Female"],
        ]
        assert y.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda raw: raw.drop(columns="PINCP"), r"lacks the columns 'PINCP'.*features\.join"),
        (lambda raw: raw.assign(WKHP="40 h"), "'40 h' in column 'WKHP', data row 1"),
        (lambda raw: raw.assign(MAR=9), "'MAR' holds 9"),
        (lambda raw: raw[:0], r"no complete row\."),
        (lambda raw: raw.assign(WKHP=None), "no complete row: nothing is filled in under 'WKHP'"),
    ],
)
def test_a_faulty_table_says_where_the_fault_is(spoil, message):
    with pytest.raises(ValueError, match=message):
        datasets.load_folktables_adult(spoil(make_acs()))


@pytest.mark.parametrize(
    ("load", "source"),
    [(datasets.load_law, "Kaggle"), (datasets.load_folktables_adult, "folktables")],
)
def test_a_missing_file_says_where_to_get_it(load, source, tmp_path):
    with pytest.raises(FileNotFoundError, match=source):
        load(tmp_path / "absent.csv")


def test_the_public_files_load_as_downloaded():
    assert datasets.load_law(shared_file("bar_pass_prediction.csv.xz")).data.shape == (20512, 10)
    X = datasets.load_folktables_adult(shared_file("acs-income-sample.csv.xz")).data
    assert pd.get_dummies(X).shape == (42091, 44)


@pytest.mark.parametrize("sep", [",", ";", "\t"])
@pytest.mark.parametrize("case", [str.upper, str.lower])
@pytest.mark.parametrize(
    ("load", "make"), [(datasets.load_law, make_law), (datasets.load_folktables_adult, make_acs)]
)
def test_other_separators_and_letter_case_give_the_same_table(load, make, case, sep, tmp_path):
    make().to_csv(plain := tmp_path / "plain.csv", index=False)
    make().rename(columns=case).to_csv(other := tmp_path / "other.csv", sep=sep, index=False)
    pd.testing.assert_frame_equal(load(other).data, load(plain).data)
