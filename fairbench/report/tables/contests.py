"""A "contest" is what one table of results is about: a dataset, a protocol and a sensitive attribute."""

Contest = tuple[str, str, str]
"""A dataset, a protocol and an attribute."""


def title_parts(contest: Contest) -> tuple[str, ...]:
    return contest[0], contest[1], f"by {contest[2]}"


def title_of(contest: Contest) -> str:
    return " · ".join(title_parts(contest))
