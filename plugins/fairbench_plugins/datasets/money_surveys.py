"""What people told two US surveys about their bills and their earnings."""

from typing import Literal

import numpy as np
import pandas as pd

from fairbench import Dataset
from fairbench_plugins.datasets.preparing import (
    OrNumber,
    assemble,
    coded,
    in_order_of_year,
    named,
    published,
    read_r_csv,
)
from fairbench_plugins.datasets.sources import GITHUB, RDATASETS, PublishedFile

Attribute = Literal["race", "gender"]

CFPB_FILE = PublishedFile(
    "NFWBS_PUF_2016_data.csv",
    "https://www.consumerfinance.gov/documents/5614/NFWBS_PUF_2016_data.csv",
    "3680d33576549a99a8dfd7f99d5661a36a8fc1aac0d66f2bf2ec5524695304d8",
    second_url=f"{GITHUB}/jeffdubo/project-4-financial-well-being/5b2d7c49ce9778b22718c280bbe6dfa457b631fb/"
    "resources/NFWBS_PUF_2016_data.csv",
    second_lost_crlf=True,
)
GSS_FILE = PublishedFile(
    "gss_wages.csv",
    f"{RDATASETS}/stevedata/gss_wages.csv",
    "958f8f24bc84d34cda32cd8ecaac89191078b0d8af2c617397e93319880e8704",
)

_CFPB_NUMBERS = """
    agecat PPEDUC PPHHSIZE PPINCIMP PPMSACAT SAVINGSRANGES EARNERS VOLATILITY HEALTH PAREDUC LMscore KHscore FSscore
"""
_CFPB_CODES = ["PPMARIT", "PPREG9", "EMPLOY", "HOUSING"]
_CFPB_MISSING = [-1, 98, 99]  # not every negative number: those of `KHscore` are real
_GSS_FEATURES = ["year", "age", "occrecode", "prestg10", "childs", "wrkstat", "gender", "educcat", "maritalcat"]


@published("""
    @misc{cfpb2016wellbeing,
      author = {{Consumer Financial Protection Bureau}},
      title = {National Financial Well-Being Survey},
      year = {2016},
      note = {Public use file, in the public domain}
    }
""")
def cfpb_wellbeing_2016(*, sensitive: Attribute | list[Attribute] = "race") -> Dataset:
    """Whether 6,350 US adults said that they had no difficulty in paying their bills (2016; downloaded).

    The other questions on well-being and hardship give the label away, and are left out. White people who are not
    Hispanic, and men, are the privileged groups.
    """
    table = pd.read_csv(CFPB_FILE.open(), na_values=_CFPB_MISSING)
    features = table[_CFPB_NUMBERS.split()].assign(
        race=named(table["PPETHM"], {1: "White", 2: "Black", 3: "Other", 4: "Hispanic"}),
        gender=named(table["PPGENDER"], {1: "male", 2: "female"}),
        **{name: coded(table[name].astype("Int64")) for name in _CFPB_CODES},
    )
    return assemble(
        features[table["ENDSMEET"].notna()],
        table["ENDSMEET"] == 1,
        features,
        sensitive=sensitive,
        privileged={"race": "White", "gender": "male"},
        admissible=["PPINCIMP", "VOLATILITY", "SAVINGSRANGES", "EMPLOY", "PPHHSIZE"],
    )


@published("""
    @misc{norc2018gss,
      author = {{NORC at the University of Chicago}},
      title = {General Social Survey, 1974--2018},
      year = {2018},
      note = {Extract by Steven V. Miller, from the R package stevedata. NORC's terms may forbid redistribution}
    }
""")
def gss_wages(*, order: Literal["file", "year"] = "file", target_kind: OrNumber = "binary") -> Dataset:
    """Whether 37,887 US adults said that they earned over $20,000, in dollars of 1986 (1974 to 2018; downloaded).

    The years of the 30 surveys are the domains. Men are the privileged group.

    order: "year" makes it a stream in time order, with a fixed shuffle inside each year.
    target_kind: "number" is the natural logarithm of the income.
    """
    table = read_r_csv(GSS_FILE)
    rows = table.dropna(subset="realrinc")
    if order == "year":
        rows = in_order_of_year(rows, "year")
    labels = {"binary": table["realrinc"] > 20_000, "number": np.log(table["realrinc"])}
    return assemble(
        rows[_GSS_FEATURES],
        labels[target_kind],
        table,
        sensitive="gender",
        privileged={"gender": "Male"},
        admissible=["year", "age", "educcat", "occrecode", "prestg10", "wrkstat"],
        ordered=order == "year",
        domain=table["year"],
        target_kind=target_kind,
    )
