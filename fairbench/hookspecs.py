"""What a plugin is.

A plugin is a module, named in the `fairbench` entry-point group, with one or more of the hooks below,
each marked `@fairbench.hookimpl`. Every hook returns `{"name": "module:Object"}`, which lets
`fairbench list` import nothing heavy; the object itself is accepted in place of the string. Every plugin's
answer is used. All five kinds share one set of names.

Contracts are duck-typed. A suite entry's keys become keyword arguments, checked beforehand against the
annotations. `sensitive_features` (a Series; 1 = privileged), `sample_weight` (floats) and `random_state` are passed
wherever a signature names them. Labels are an array of 0 and 1 (favourable). Labels and groups are 32-bit integers;
`fairbench.validation` gives all three those types when a part is called by hand. Raise `fairbench.Unsupported` to skip
a cell.

A part that holds out some of its training rows must not split a person's rows, or train on later rows than it
validates on. Its `fit` may name:

- `row_units` and `row_order`: an array each, if the dataset has units or dates. `fairbench.RowLinks` splits by them. A
  wrapper that changes the rows passes them on through `fairbench.calls.fit`.
- `validation_rows`: a boolean array that marks a fifth of the rows, which it may hold out for early stopping. They are
  chosen so that no person's rows are split, and so that they are the latest if the rows are dated.

A learner, selector or mitigation may also declare:

- `fairbench_input`: one of the forms that `fairbench.Encoder` describes. The default is `"numbers"` for a batch part
  and `"frame"` for a stream learner. A learner inside another part gets its own form.
- `fairbench_most_levels`: the most levels that it can take in a column, in the form `"categories"`.
- `fairbench_groups = "many"`: it takes any number of groups. Under a dataset's `groups` option, or where no value is
  privileged, its `sensitive_features` are whole numbers from 0. A constructor that names `sensitive_columns` is told
  which columns they come from, and one that names `group_names` what each number stands for.
- `fairbench_reads_group`: whether it decides by group. The default is whether its `predict` or
  `predict_one` names `sensitive_features`, so a wrapper that only forwards them sets this to False.
- `fairbench_fairness_aware`: whether the groups shape what it learns. The default is whether its `fit` or
  `learn_one` names `sensitive_features`.
- `fairbench_own_cutoff = True`: its predictions do not come from thresholding its scores at 1/2. A wrapper that reads
  only the scores would lose those predictions, so a cell that puts the part inside such a wrapper is skipped.
- `fairbench_targets`: the kinds of target that it takes, among `"binary"`, `"classes"` and `"number"`. By default it is
  the first alone, and any other cell is skipped. Classes are numbered from 0. A constructor that names `target_kind`
  or `class_names` is told them.
- `fairbench_variants`: `{kind of target: class}`, for classes with the same parameters that take its place on those.
- `fairbench_sweep`: `{parameter: five values}`, which span its trade-off from no mitigation to the strongest. An entry
  with `sweep = true` runs it at each.
- `fairbench_shareable`: False to fit it in every cell, even where another cell has fitted it on the same rows. True to
  promise that the object holds its whole model, which spares a check of each copy.
- `fairbench_learner_parameters`: the parameters, beside `estimator`, for which a bare name stands for a learner.
- `fairbench_column_parameters`: the parameters that name columns, which are then checked before any cell runs.
  `sensitive_columns` always is.
- `warm_up`: a static method that compiles or loads what it needs. It runs before any clock starts. It gets those of
  the part's parameters that it names; and, if it names `n_rows`, the size of the dataset or None.
- `caveat`: what a reader must know so as not to misread its results. It is printed under every table that shows it.
- `citation`: BibTeX, for `fairbench list NAME` and the report. Datasets may have one too.
- After fitting: `model_size_` (a number), `details_` (plain values to record with the outcome) and
  `ignored_columns_` (columns that it was given and does not read). A learner that cross-validates anyway may keep
  `out_of_fold_proba_`, by training row and class, with NaN for a row that was never held out. A post-processor can then
  use that in place of further fits.
"""

from collections.abc import Mapping

import pluggy

__all__ = [
    "fairbench_datasets",
    "fairbench_learners",
    "fairbench_metrics",
    "fairbench_mitigations",
    "fairbench_selectors",
    "hookimpl",
]

hookspec = pluggy.HookspecMarker("fairbench")
hookimpl = pluggy.HookimplMarker("fairbench")
"""The decorator that marks a plugin's function as one of the hooks of `fairbench.hookspecs`.

>>> @fairbench.hookimpl
... def fairbench_learners():
...     return {"my-tree": "my_package.tree:MyTree"}
"""


@hookspec
def fairbench_datasets() -> Mapping[str, object] | None:
    """Return the plugin's datasets: callables that return a `fairbench.Dataset`.

    One that names `random_state` is called once for each seed; any other once for the run. Its attribute
    `fairbench_environment` may be a function, called in the user's process, that gives environment variables to set
    while it runs in a worker. If its attribute `fairbench_sources` is a function that lists every file that it may
    read, the loaded dataset is kept in the user's cache folder for as long as those files and its code are unchanged.

    >>> @fairbench.hookimpl
    ... def fairbench_datasets():
    ...     return {"loans": "my_package.data:loans"}
    """


@hookspec
def fairbench_learners() -> Mapping[str, object] | None:
    """Return the plugin's learners: batch learners, stream learners, or classes that are both.

    Batch: `fit(X, y)`, `predict(X)` and optionally `predict_proba(X)`.

    Stream: `learn_one(x, y)`, `predict_one(x)` and optionally `predict_proba_one(x)`, which returns
    `{label: probability}`. A row is a dict with every column: categories are strings (None if missing),
    numbers are floats or ints (NaN if missing). Its `sensitive_features` is 0 or 1. For each row,
    `predict_proba_one` is called first, then `predict_one`, once; only the latter may change state.

    A stream learner may add `test_then_train(X, y)`, which predicts and then learns each row of a frame,
    and returns `(predictions, scores or None)`, equal to the row path's. Under delayed labels it is used
    only if it names `delay`: it must then learn row i right after predicting row i + delay, across calls.
    The frames are long, and the model's size is measured only after each. For a finer curve, keep `size_history_`:
    a pair of (rows learned, size) for each change of size.

    >>> @fairbench.hookimpl
    ... def fairbench_learners():
    ...     return {"my-tree": "my_package.tree:MyTree"}
    """


@hookspec
def fairbench_selectors() -> Mapping[str, object] | None:
    """Return the plugin's feature selectors, which have `fit(X, y)`, `transform(X)` and `get_feature_names_out()`.

    The learner gets the original columns behind the selected names. A selector that changes values or
    builds new columns hands on its `transform`, and may name the columns that it used in `source_columns_`.
    One whose `transform` only ever picks may set `fairbench_rewrites = False`, and is then never asked to transform.

    A streaming selector also has `add_features(X, y)`, which takes one or more new columns for the same
    rows; `get_feature_names_out()` then gives the selection so far. One that reads no values sets
    `fairbench_reads_rows = False`: it may run under `prequential`, where it is fitted on an empty frame.

    >>> @fairbench.hookimpl
    ... def fairbench_selectors():
    ...     return {"uncorrelated": "my_package.selectors:Uncorrelated"}
    """


@hookspec
def fairbench_mitigations() -> Mapping[str, object] | None:
    """Return the plugin's mitigations: learners that wrap another one, which they get as the `estimator` argument.

    In a batch, that learner can be cloned, takes `sensitive_features` in `fit` and `predict`, and names
    `sample_weight` if it can use weights, whatever library it is from. Hand it the rows in the form in which they
    came, resampled or rewritten as you like: it gets them in its own form, with missing values intact.

    Call it through `fairbench.calls`, which forwards groups and weights to any library's learner.
    Keep the fitted one as `estimator_`.

    >>> @fairbench.hookimpl
    ... def fairbench_mitigations():
    ...     return {"equal-groups": "my_package.weights:EqualGroups"}
    """


@hookspec
def fairbench_metrics() -> Mapping[str, object] | None:
    """Return the metrics: functions of a `fairbench.Outcome` that give a float or `fairbench.Undefined(reason)`.

    The attribute `ideal` is the best value; without it the metric is not ranked. `fairbench.metric` sets
    it, and `fairbench.count_metric` also gives curves and intervals to a function of the counts.

    >>> @fairbench.hookimpl
    ... def fairbench_metrics():
    ...     return {"recall": "my_package.metrics:recall"}
    """
