"""A method, from its entry in a suite to its predictions. Read the modules in this order.

`specs`         what the suite asks for, as plain records
`outside`       the objects and files that a spec points to
`building`      a spec becomes an object, with the parts inside it
`warming`       importing and compiling it before the clock starts
`targets`       checking that a part takes the dataset's kind of target, and choosing its variant for that kind
`class_weights` translating parameters that weight the classes into the labels that methods get
`learner`       `EncodedLearner`, which encodes a learner's input in the form that the learner declares
`inputs`        how a frame or a row is encoded in that form
`row_learner`   encoding each row on its way to a stream learner
`sharing`       one fit for all the cells that would repeat it
`handover`      keeping a wrapper's input, so that the learners inside it can recover the original values
`wrapper_input` tracing the rows that a wrapper passes on back to that input
`wrapper_row`   the same for one row of a stream
`group_coding`  the groups as each part takes them: all of them, or privileged-or-not
`selection`     running a selector, and preparing the features that the learner then gets
`fitted_method` the selector and the learner together
`new_rows`      preparing rows from outside the dataset for a fitted model
`facts`         the details, caveats and uses of the groups that the fitted parts report
`fitting`       selecting, fitting and predicting
`tuning`        choosing a setting on a validation split before that
`sample`        the rows that a method is given
`cost`          the time that a method takes

`building_metrics` builds a metric from its spec in the same way.
"""
