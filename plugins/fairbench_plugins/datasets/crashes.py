"""Injuries in car crashes."""

from typing import Literal

from fairbench import Dataset
from fairbench_plugins.datasets.preparing import (
    OrClasses,
    assemble,
    in_order,
    in_order_of_year,
    named,
    packaged,
    published,
)

Attribute = Literal["age", "sex"]

_FEATURES = ["dvcat", "airbag", "seatbelt", "frontal", "sex", "age", "yearVeh", "occRole", "deploy"]
# Levels of `injSeverity`. The higher ones mean an unknown injury, or a death before the crash.
_INCAPACITATED, _KILLED = 3, 4
_INJURIES = ("none", "possible", "not incapacitating", "incapacitating", "killed")


@published("""
    @article{meyer2005airbags,
      author = {Meyer, Mary C. and Finney, Tremika},
      title = {Who Wants Airbags?},
      journal = {Chance},
      volume = {18},
      pages = {3--16},
      year = {2005},
      note = {The authors' extract of NHTSA's Crashworthiness Data System, a US federal work, from the R package DAAG}
    }
""")
def nass_cds(
    *,
    sensitive: Attribute | list[Attribute] = "age",
    order: Literal["file", "year"] = "file",
    target_kind: OrClasses = "binary",
) -> Dataset:
    """Whether 25,929 people in the front seats of US car crashes escaped severe injury (1997 to 2002).

    `dead` and the sampling weight give the label away, and are left out. Crashes are the units, and years are the
    domains. People under 65, and men, are the privileged groups.

    order: "year" makes it a stream in time order, with a fixed shuffle inside each year.
    target_kind: "classes" has the five grades of injury.
    """
    table = packaged("nass_cds").rename(columns={"ageOFocc": "age"})
    table["sex"] = named(table["sex"], {"f": "female", "m": "male"})
    rows = table[table["injSeverity"] <= _KILLED]
    if order == "year":
        rows = in_order_of_year(rows, "yearacc")
    # `caseid` is area:crash:vehicle, and its numbers are used again each year.
    crash = table["yearacc"].astype(str) + ":" + table["caseid"].str.replace(r":\d+$", "", regex=True)
    labels = {
        "binary": table["injSeverity"] < _INCAPACITATED,
        "classes": in_order(table["injSeverity"], dict(enumerate(_INJURIES))),
    }
    return assemble(
        rows[_FEATURES],
        labels[target_kind],
        {"age": named(table["age"] < 65, {True: "under 65", False: "65 or over"}), "sex": table["sex"]},
        sensitive=sensitive,
        privileged={"age": "under 65", "sex": "male"},
        admissible=["dvcat", "airbag", "seatbelt", "frontal", "deploy"],
        ordered=order == "year",
        units=crash,
        domain=table["yearacc"],
        target_kind=target_kind,
    )
