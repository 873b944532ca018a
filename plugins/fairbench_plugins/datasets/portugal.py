"""Two Portuguese studies: school grades, and a bank's telephone campaigns."""

from collections.abc import Mapping
from typing import Literal

import pandas as pd

from fairbench import Dataset
from fairbench_plugins.datasets.preparing import OrNumber, assemble, named, published
from fairbench_plugins.datasets.sources import PublishedFile

STUDENT_FILE = PublishedFile(
    "student-por.csv",
    "https://archive.ics.uci.edu/static/public/320/student+performance.zip",
    "a7594a11d7771c0efe1a740824e0e833da9c4cad07c39a9766a874575563fb3f",
)
BANK_FILE = PublishedFile(
    "bank-full.csv",
    "https://archive.ics.uci.edu/static/public/222/bank+marketing.zip",
    "d1513ec63b385506f7cfce9f2c5caa9fe99e7ba4e8c3fa264b3aaf0f849ed32d",
)

# Categories in the publisher's order. Any other text column holds yes and no.
_STUDENT_LEVELS = {
    "school": "GP MS",
    "sex": "F M",
    "address": "U R",
    "famsize": "LE3 GT3",
    "Pstatus": "T A",
    "Mjob": "teacher health services at_home other",
    "Fjob": "teacher health services at_home other",
    "reason": "home reputation course other",
    "guardian": "mother father other",
}
_BANK_LEVELS = {
    "job": "admin. unemployed management housemaid entrepreneur student blue-collar self-employed retired "
    "technician services",
    "marital": "married divorced single",
    "education": "secondary primary tertiary",
    "contact": "telephone cellular",
    "month": "jan feb mar apr may jun jul aug sep oct nov dec",
    "poutcome": "other failure success",
}


@published("""
    @inproceedings{cortez2008student,
      author = {Cortez, Paulo and Silva, Alice},
      title = {Using Data Mining to Predict Secondary School Student Performance},
      booktitle = {Proceedings of the 5th Future Business Technology Conference},
      pages = {5--12},
      year = {2008}
    }
""")
def student(*, recipe: Literal["default", "fair-cart"] = "default", target_kind: OrNumber = "binary") -> Dataset:
    """Whether 649 secondary students passed Portuguese (downloaded).

    A pass is a final grade of at least 10. Girls pass more often, so they are the privileged group.

    default: without the earlier grades `G1` and `G2`, which nearly give the label away.
    fair-cart: with them.
    target_kind: "number" is the final grade, from 0 to 20.
    """
    table = _read(STUDENT_FILE, _STUDENT_LEVELS)
    labels = {"binary": table["G3"] >= 10, "number": table["G3"]}
    return assemble(
        table.drop(columns=["G3"] if recipe == "fair-cart" else ["G1", "G2", "G3"]),
        labels[target_kind],
        {"sex": named(table["sex"], {"F": "female", "M": "male"})},
        sensitive="sex",
        privileged={"sex": "female"},
        admissible=["studytime", "failures", "absences", "G2"],
        target_kind=target_kind,
    )


@published("""
    @article{moro2014bank,
      author = {Moro, S{\\'e}rgio and Cortez, Paulo and Rita, Paulo},
      title = {A Data-Driven Approach to Predict the Success of Bank Telemarketing},
      journal = {Decision Support Systems},
      volume = {62},
      pages = {22--31},
      year = {2014},
      doi = {10.1016/j.dss.2014.03.001}
    }
""")
def bank() -> Dataset:
    """Whether 45,211 bank clients took a term deposit, in date order from 2008 to 2010 (downloaded).

    The share who did rises from 3% in the first tenth to 47% in the last. Clients who are not married are the
    privileged group. `duration` is left out, because it is known only after the call. `unknown` is missing.
    """
    table = _read(BANK_FILE, _BANK_LEVELS)
    return assemble(
        table.drop(columns=["duration", "y"]),
        table["y"] == "yes",
        {"marital": named(table["marital"] == "married", {True: "married", False: "not married"})},
        sensitive="marital",
        privileged={"marital": "not married"},
        admissible=["job", "education", "default", "balance", "housing", "loan"],
        ordered=True,
    )


def _read(file: PublishedFile, levels: Mapping[str, str]) -> pd.DataFrame:
    table = pd.read_csv(file.open(), sep=";", na_values="unknown")
    text = table.select_dtypes(exclude="number")
    return table.astype({name: pd.CategoricalDtype(levels.get(name, "yes no").split()) for name in text})
