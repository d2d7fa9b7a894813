"""The inputs on which other statistics packages have gone wrong."""

import json
from pathlib import Path

import pandas as pd
import pytest

import calibrant as cb

FILE = Path(__file__).resolve().parents[2] / "shared" / "cases" / "statistics.json"
ABSENT = pytest.param({}, marks=pytest.mark.skip(reason="the cases in ../shared are absent"))
CASES = json.loads(FILE.read_text(encoding="utf-8")) if FILE.exists() else [ABSENT]


def run(case):
    call, table = case["call"], pd.DataFrame(case["data"])
    if "function" in call:
        return getattr(cb, call["function"])(*call["args"], **call["kwargs"])
    if "repeat" in table:
        table = table.loc[table.index.repeat(table.pop("repeat"))]
    return getattr(cb.Study(table), call["method"])(*call["args"], **call["kwargs"])


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.get("id"))
def test_case(case):
    expected = case["expect"]
    if "refusal" in expected:
        with pytest.raises(cb.CalibrantError) as refusal:
            run(case)
        assert all(word in str(refusal.value) for word in expected["refusal"])
        return
    found = run(case)
    for each in expected if isinstance(expected, list) else [expected]:
        if "value" in each:
            assert found == pytest.approx(each["value"], rel=each["rel"], abs=0)
        else:
            values = {name: getattr(found[each["term"]], name) for name in each["values"]}
            assert values == pytest.approx(each["values"], rel=each["rel"], abs=0)
