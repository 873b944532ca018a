"""People whose label is a number, or one of four classes."""

import numpy as np
import pandas as pd

import fairbench

GRADES = ["A", "B", "C", "D"]


def rows(n=600, seed=0):
    random = np.random.default_rng(seed)
    sex, race = random.choice(["F", "M"], n), random.choice(["p", "q", "r"], n, p=[0.5, 0.3, 0.2])
    skill, job = random.normal(sex == "M", 1).round(4), random.choice(["cook", "clerk", "nurse"], n)
    pay = (10 + 2 * skill + (job == "nurse") + (race == "p") + random.normal(size=n)).round(3)
    grade = np.array(GRADES)[np.digitize(pay, [10, 12, 14])]
    return pd.DataFrame({"skill": skill, "job": job, "sex": sex, "race": race, "pay": pay, "grade": grade})


def dataset(kind, n=600, seed=0, **options):
    table = rows(n, seed)
    options = {"sensitive": "sex", "privileged": "M"} | options
    labels = table.pay if kind == "number" else table.grade
    return fairbench.Dataset(table.drop(columns=["pay", "grade"]), labels, target_kind=kind, **options)


def of_numbers():
    return dataset("number")
