"""Each kind of interval and test in words, by the name under which it is stored."""

MEANINGS = {
    "corrected t": "t with the Nadeau-Bengio correction for overlapping splits, and no surer than all the rows allow",
    "shuffles and rows": "t, over the shuffles of one stream and over its rows",
    "seeds and rows": "t, over the seeds and over the rows of one fixed test set",
    "blocks of rows": "t over consecutive blocks of the test rows; it holds for these fitted models",
    "order only": "t over shuffles, for what does not depend on the test rows; it holds for this data only",
    "seed only": "t over seeds on one split, for what does not depend on the test rows; it holds for this data only",
    "fresh data": "t over independently drawn datasets",
    "plain t": "the plain t, which finds far too much when runs share rows, as they do unless the data is drawn anew",
    "allowing for bias": "the metric's own limits for one test set, since more runs do not average its bias away",
    "Newcombe": "Newcombe's interval from one test set",
    "jackknife": "a jackknife over blocks of the rows of one test set",
    "resampled counts": "resampled group counts of one test set",
    "resampled blocks": "the wider of resampled counts and a jackknife over blocks of rows in time order",
    "Newcombe and blocks": "the wider of Newcombe's interval and a jackknife over blocks of rows in time order",
}
