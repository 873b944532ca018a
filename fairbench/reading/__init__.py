"""Reading users' tables. In the order of the work:

reader      `read_table`, which picks the format
delimited, excel, arff, typed_formats
            each makes a `RawTable` of the values as the file has them, within the `limits`
header      finds the header and the named columns
rows        tells data from blank rows, totals and repeated headers
columns     decides whether a column holds `numbers` or categories: `side_by_side` if it can, or as a `text_column`
frames      `from_frame`, which makes a dataset, with the help of `times`, `suspicious_features` and `leaks`
"""
