"""A bundle: one zip from which someone else can check a study and run it again.

study_files: the suite, with the modules and data that it names.
requirements: the packages, pinned or packed.
secrets: refusing code that holds a key.
writing: the zip and its README.
rerunning: running an unpacked bundle, and comparing the scores.
"""

RESULTS = "results"
"""The bundle's folder of stored results."""


def study_folder(number: int, n_suites: int) -> str:
    """Name the bundle's folder for one suite, counted from 1."""
    return "study" if n_suites == 1 else f"study-{number}"
