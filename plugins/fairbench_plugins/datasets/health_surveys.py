"""What people told three US surveys about their exercise, their health and their drinking."""

from typing import Literal

from fairbench import Dataset
from fairbench_plugins.datasets.preparing import (
    AnyKind,
    assemble,
    coded,
    in_order,
    named,
    packaged,
    published,
    read_r_csv,
    with_unknown,
)
from fairbench_plugins.datasets.sources import GITHUB, RDATASETS, PublishedFile

Attribute = Literal["gender", "race"]
NesarcAttribute = Literal["sex", "race"]

# Not that package's `NHANES.csv`, which repeats people to imitate the survey's weights.
NHANES_FILE = PublishedFile(
    "NHANESraw.csv",
    f"{GITHUB}/ProjectMOSAIC/NHANES/f076c4a65aff01dbc1fdca5fe89d2bd65324df5c/data-raw/NHANESraw.csv",
    "d7f2b40d1322c078286590b4f9f6f25ad842fe6e980f8e21726aafb8537f4266",
)
NESARC_FILE = PublishedFile(
    "nesarc_drinkspd.csv",
    f"{RDATASETS}/stevedata/nesarc_drinkspd.csv",
    "daf57c7502c389b9d146ca3d46b047f7aa59c8c7c58d7445c7d967a608675fd0",
)

_NHANES_FEATURES = """
    gender Age race Education MaritalStatus Poverty HomeRooms HomeOwn Work BMI Pulse Diabetes SleepHrsNight
    SleepTrouble PhysActive Alcohol12PlusYr AlcoholYear Smoke100 SmokeNow DaysPhysHlthBad DaysMentHlthBad Depressed
"""
_NESARC_RACES = {
    1: "White",
    2: "Black",
    3: "American Indian or Alaska Native",
    4: "Asian or Pacific Islander",
    5: "Hispanic",
}


@published("""
    @misc{cdc2013yrbss,
      author = {{Centers for Disease Control and Prevention}},
      title = {Youth Risk Behavior Survey},
      year = {2013},
      note = {A US federal work. Extract from the R package openintro}
    }
""")
def yrbss_2013(*, sensitive: Attribute | list[Attribute] = "gender") -> Dataset:
    """Whether 13,299 US high-school students said that they were physically active on five or more days of a week.

    Boys and White students are the privileged groups.

    sensitive: with "race", Hispanic students of any race are one group, the column `hispanic` is merged into
        `race`, and students of unknown race are left out.
    """
    table = packaged("yrbss_2013")
    race = table["race"].astype(object).mask(table["hispanic"] == "hispanic", "Hispanic")
    X = table.dropna(subset=["gender", "physically_active_7d"]).drop(columns="physically_active_7d")
    if "race" in ([sensitive] if isinstance(sensitive, str) else sensitive):
        # Left beside `race`, `hispanic` would show the group to a method from which it is withheld.
        X = X.drop(columns="hispanic").assign(race=race).dropna(subset="race")
    return assemble(
        X,
        table["physically_active_7d"] >= 5,
        with_unknown(table[["gender"]].assign(race=race)),
        sensitive=sensitive,
        privileged={"gender": "male", "race": "White"},
        admissible=["age", "grade", "strength_training_7d", "hours_tv_per_school_day", "school_night_hours_sleep"],
    )


@published("""
    @misc{nchs2012nhanes,
      author = {{National Center for Health Statistics}},
      title = {National Health and Nutrition Examination Survey, 2009--2012},
      year = {2012},
      note = {A US federal work, for statistical use only. Extract by Randall Pruim, from the R package NHANES},
      url = {https://github.com/ProjectMOSAIC/NHANES}
    }
""")
def nhanes_2009_12(*, sensitive: Attribute | list[Attribute] = "race", target_kind: AnyKind = "binary") -> Dataset:
    """Whether 10,054 US adults called their health very good or excellent (2009 to 2012; downloaded).

    They are aged 20 or over. The two waves, `2009_10` and `2011_12`, are the domains. White people and men are the
    privileged groups.

    target_kind: "classes" has the five answers. "number" is systolic blood pressure, for the adults who have one.
    """
    table = read_r_csv(NHANES_FILE).rename(columns={"Gender": "gender", "Race1": "race"})
    labels = {
        "binary": table["HealthGen"].isin(["Excellent", "Vgood"]),
        "classes": in_order(table["HealthGen"], ["Poor", "Fair", "Good", "Vgood", "Excellent"]),
        "number": table["BPSysAve"],
    }
    return assemble(
        table.loc[
            (table["Age"] >= 20) & table["BPSysAve" if target_kind == "number" else "HealthGen"].notna(),
            _NHANES_FEATURES.split(),
        ],
        labels[target_kind],
        table,
        sensitive=sensitive,
        privileged={"race": "White", "gender": "male"},
        admissible=["Age", "BMI", "Diabetes", "PhysActive", "Smoke100", "DaysPhysHlthBad", "DaysMentHlthBad"],
        domain=table["SurveyYr"],
        target_kind=target_kind,
    )


@published("""
    @misc{niaaa2002nesarc,
      author = {{National Institute on Alcohol Abuse and Alcoholism}},
      title = {National Epidemiologic Survey on Alcohol and Related Conditions, Wave 1},
      year = {2002},
      note = {Recoded by Steven V. Miller, from the R package stevedata. Terms not confirmed}
    }
""")
def nesarc_2001(*, sensitive: NesarcAttribute | list[NesarcAttribute] = "sex") -> Dataset:
    """Whether 26,708 US adults who drink alcohol said that they usually stop at one drink (2001 and 2002; downloaded).

    Women and White people are the privileged groups.
    """
    table = read_r_csv(NESARC_FILE)
    features = table[["age", "educ"]].assign(
        sex=named(table["sex"], {0: "male", 1: "female"}),
        race=named(table["ethrace2a"], _NESARC_RACES),
        region=coded(table["region"]),
        marital=coded(table["marital"]),
    )
    drinks = table["s2aq8b"]  # 99 is unknown, and a blank is someone who does not drink
    return assemble(
        features[drinks.between(1, 98)],
        drinks == 1,
        features,
        sensitive=sensitive,
        privileged={"sex": "female", "race": "White"},
        admissible=["age", "educ"],
    )
