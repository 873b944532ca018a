"""Readmission of patients with diabetes, and the use of drugs."""

from typing import Literal

import pandas as pd

from fairbench import Dataset
from fairbench_plugins.datasets.preparing import OrClasses, assemble, coded, in_order, named, published
from fairbench_plugins.datasets.sources import GITHUB, PublishedFile

DiabetesAttribute = Literal["race", "gender"]
DrugAttribute = Literal["gender", "ethnicity"]

DIABETES_FILE = PublishedFile(
    "diabetic_data.csv",
    "https://archive.ics.uci.edu/static/public/296/diabetes+130-us+hospitals+for+years+1999-2008.zip",
    "0689e7ec031237dc63031b938805c48377748761a3b26acab621567afa24df97",
)
DRUG_FILE = PublishedFile(
    "drug_consumption.data",
    "https://archive.ics.uci.edu/static/public/373/drug+consumption+quantified.zip",
    "90b8cf500b07ad455baf9fe1dc519998c75a1df6d87f6bd7069176f0826ea8c1",
    second_url=f"{GITHUB}/Magitoneu/drug-consumption/dc19ce22fa1a9009b202f0884162b982af5193b7/drug_consumption.data",
)

_DEATH_OR_HOSPICE = [11, 13, 14, 19, 20, 21]
_DIABETES_CODES = ["admission_type_id", "discharge_disposition_id", "admission_source_id"]

_DRUG_FEATURES = """
    age gender education country ethnicity neuroticism extraversion openness agreeableness conscientiousness
    impulsiveness sensation_seeking
"""
_LAST_USE = {"CL0": "never", "CL1": "earlier", "CL2": "earlier"}
_CANNABIS_COLUMN = 18
# The publisher writes each category as a decimal.
_DRUG_LEVELS = {
    "gender": {"0.48246": "female", "-0.48246": "male"},
    "country": {
        "-0.09765": "Australia",
        "0.24923": "Canada",
        "-0.46841": "New Zealand",
        "-0.28519": "Other",
        "0.21128": "Ireland",
        "0.96082": "UK",
        "-0.57009": "USA",
    },
    "ethnicity": {
        "-0.50212": "Asian",
        "-1.10702": "Black",
        "1.90725": "Black and Asian",
        "0.12600": "White and Asian",
        "-0.22166": "White and Black",
        "0.11440": "Other",
        "-0.31685": "White",
    },
}


@published("""
    @misc{clore2014diabetes,
      author = {Clore, John and Cios, Krzysztof and DeShazo, Jon and Strack, Beata},
      title = {Diabetes 130-{US} Hospitals for Years 1999-2008},
      year = {2014},
      howpublished = {UCI Machine Learning Repository},
      note = {CC BY 4.0},
      doi = {10.24432/C5230J}
    }
""")
def diabetes(*, sensitive: DiabetesAttribute | list[DiabetesAttribute] = "race") -> Dataset:
    """Whether 97,108 hospital stays of US patients with diabetes had no readmission (1999 to 2008; downloaded).

    Stays that end in death or a hospice give the label away, and are left out, as are those of unknown race or
    gender. Patients are the units. Caucasians and men are the privileged groups.
    """
    # `None` is a real level: the test was not taken.
    diagnoses = dict.fromkeys(["diag_1", "diag_2", "diag_3"], "category")
    table = pd.read_csv(DIABETES_FILE.open(), na_values="?", keep_default_na=False, dtype=diagnoses, low_memory=False)
    is_known = table["race"].notna() & table["gender"].isin(["Female", "Male"])
    rows = table[is_known & ~table["discharge_disposition_id"].isin(_DEATH_OR_HOSPICE)]
    # `weight` is 97% missing, and the two drugs were given to nobody.
    X = rows.drop(columns=["encounter_id", "patient_nbr", "weight", "examide", "citoglipton", "readmitted"])
    return assemble(
        X.assign(**{name: coded(X[name]) for name in _DIABETES_CODES}),
        table["readmitted"] == "NO",
        table[["race", "gender"]].fillna("Unknown"),
        sensitive=sensitive,
        privileged={"race": "Caucasian", "gender": "Male"},
        admissible=["age", "time_in_hospital", "number_emergency", "number_inpatient", "number_diagnoses"],
        units=table["patient_nbr"],
    )


@published("""
    @misc{fehrman2015drug,
      author = {Fehrman, Elaine and Egan, Vincent and Mirkes, Evgeny},
      title = {Drug Consumption (Quantified)},
      year = {2015},
      howpublished = {UCI Machine Learning Repository},
      note = {CC BY 4.0},
      doi = {10.24432/C5TC7S}
    }
""")
def drug_consumption(
    *, sensitive: DrugAttribute | list[DrugAttribute] = "gender", target_kind: OrClasses = "binary"
) -> Dataset:
    """Whether 1,885 respondents to an online survey went the last year without cannabis (downloaded).

    The use of other drugs gives the label away, and is left out. Age, education and the personality scores are
    numbers, as the publisher scaled them. Women and White people are the privileged groups. Countries are the domains.

    target_kind: "classes" tells when they last used it: never, earlier, or in the last year.
    """
    table = pd.read_csv(DRUG_FILE.open(), header=None, dtype=str)
    X = {
        name: named(table[at], _DRUG_LEVELS[name]) if name in _DRUG_LEVELS else table[at].astype(float)
        for at, name in enumerate(_DRUG_FEATURES.split(), 1)
    }
    labels = {
        "binary": table[_CANNABIS_COLUMN].isin(["CL0", "CL1", "CL2"]),
        "classes": in_order(
            table[_CANNABIS_COLUMN].map(_LAST_USE).fillna("last year"), ["never", "earlier", "last year"]
        ),
    }
    return assemble(
        pd.DataFrame(X),
        labels[target_kind],
        X,
        sensitive=sensitive,
        privileged={"gender": "female", "ethnicity": "White"},
        admissible=["age", "education", "impulsiveness", "sensation_seeking"],
        domain=X["country"],
        target_kind=target_kind,
    )
