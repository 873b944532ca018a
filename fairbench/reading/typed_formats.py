"""The formats whose columns have types: parquet, feather and Stata. A column keeps its type, or is refused."""

import struct
import warnings
from collections.abc import Iterable, Iterator
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyarrow as pa

from fairbench.core.errors import InputError
from fairbench.data.values import data_rows
from fairbench.reading import limits
from fairbench.reading.header import Wanted
from fairbench.reading.raw_table import RawTable


def read_arrow(path: Path, wanted: Wanted, form: str) -> RawTable:
    """Read a parquet or feather file, or a folder of parquet files, whose subfolders such as year=2020 are columns."""
    path.stat()  # pyarrow's own message for a missing file has no cause in it
    try:
        whole, stored = _opened(path, form)
        folder_columns = [name for name in whole.schema.names if name not in stored.names]
        unnamed_index = [
            name for name in stored.names if name.startswith("__index_level_") and name not in wanted.names
        ]
        names = [name for name in stored.names if name not in unnamed_index] + folder_columns
        positions = wanted.positions(names)
        kept = {names[at]: name for at, name in positions.items()}
        fields = [stored.field(name) for name in kept if name not in folder_columns]
        for field in fields:
            _check_type(field)
        limits.check_shape(whole.count_rows(), len(kept))
        table = _table(path, whole, fields, folder_columns)
        text = [field.name for field in fields if _is_text(field.type)]
        as_text = {*text, *folder_columns}
        values = {own: table[own] if own in as_text else _as_series(table[own]) for own in kept}
        from_pandas = stored.pandas_metadata or {"columns": [], "index_columns": []}
        for column in from_pandas["columns"]:  # parquet itself keeps only categories of text
            if column["pandas_type"] == "categorical" and column.get("field_name") in kept.keys() - as_text:
                values[column["field_name"]] = values[column["field_name"]].convert_dtypes().astype("category")
    except pa.ArrowException as error:
        raise InputError(f"this is not a sound {form} file: {error}") from None
    for name in from_pandas["index_columns"]:
        if isinstance(name, str) and name in kept and kept[name] not in wanted.names and _is_distinct(table[name]):
            warnings.warn(f"the column {name!r} is the index that pandas wrote, and is left out", stacklevel=2)
            del positions[names.index(name)], kept[name]
    columns = {at: (name, values[names[at]]) for at, name in positions.items()}
    return RawTable(columns, data_rows(len(table)), categories={kept[name]: () for name in text if name in kept})


def _is_distinct(column: pa.ChunkedArray) -> bool:
    return len(column.unique()) == len(column)


def _opened(path: Path, form: str) -> tuple["pa.dataset.Dataset", pa.Schema]:
    """Open the file or folder without reading any rows. Also return the columns that its files hold."""
    import pyarrow.dataset

    partitioning = pyarrow.dataset.HivePartitioning.discover(infer_dictionary=True) if path.is_dir() else None
    whole = pyarrow.dataset.dataset(path, format=form, partitioning=partitioning)
    parts = list(whole.get_fragments())
    if not parts:
        raise InputError("this folder holds no parquet files")
    stored = pa.unify_schemas([part.physical_schema for part in parts], promote_options="permissive")
    for part in parts:
        if lacking := set(stored.names) - set(part.physical_schema.names):
            raise InputError(f"{Path(part.path).name} lacks the column {min(lacking)!r}, which other parts have")
    return whole, stored


def _table(path: Path, whole: "pa.dataset.Dataset", fields: list[pa.Field], folder_columns: list[str]) -> pa.Table:
    """Read these columns, within the size limit. Columns that come from subfolder names are text, as written."""
    import pyarrow.dataset

    file_format = whole.format
    if isinstance(file_format, pyarrow.dataset.ParquetFileFormat):
        chunks = list(_column_chunks(whole.get_fragments(), {field.name for field in fields}))
        limits.check_size(sum(chunk.total_uncompressed_size for chunk in chunks), "binary")
        # Text that the file holds once stays so, however many rows repeat it.
        spelt_out = {chunk.path_in_schema for chunk in chunks if not chunk.has_dictionary_page}
        shared = {field.name for field in fields if _is_text(field.type)} - spelt_out
        file_format = pyarrow.dataset.ParquetFileFormat(dictionary_columns=shared)
        codes = pa.dictionary(pa.int32(), pa.string())
        fields = [field.with_type(codes) if field.name in shared else field for field in fields]
    as_written = [pa.field(name, pa.string()) for name in folder_columns]
    schema = pa.schema(fields + as_written)
    partitioning = pyarrow.dataset.HivePartitioning(pa.schema(as_written)) if as_written else None
    chosen = pyarrow.dataset.dataset(path, schema=schema, format=file_format, partitioning=partitioning)
    return pa.Table.from_batches(_within_limit(chosen.to_batches(use_threads=False)), schema)


def _column_chunks(
    parts: Iterable["pa.dataset.Fragment"], names: Iterable[str]
) -> Iterator["pa.parquet.ColumnChunkMetaData"]:
    for part in parts:
        for group in map(part.metadata.row_group, range(part.metadata.num_row_groups)):
            yield from (chunk for chunk in map(group.column, range(group.num_columns)) if chunk.path_in_schema in names)


def _within_limit(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Check the size limit while reading, since Feather does not say beforehand how far its batches expand."""
    n_bytes = 0
    for batch in batches:
        n_bytes += batch.nbytes
        limits.check_size(n_bytes, "binary")
        yield batch


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def _check_type(field: pa.Field) -> None:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    is_time = pa.types.is_date(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind)
    if not (is_number or is_time or _is_text(kind) or kind in (pa.bool_(), pa.null())):
        raise InputError(
            f"the column {field.name!r} has the type {str(kind)[:80]}, which is not read; "
            "turn it into numbers or text, or list it under drop"
        )


def _as_series(column: pa.ChunkedArray) -> pd.Series:
    if pa.types.is_decimal(column.type):  # by way of text, which gives the nearest float
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_null(column.type):
        column = column.cast(pa.float64())
    with_gaps = {pa.bool_(): pd.BooleanDtype()} if column.null_count else {}
    return column.to_pandas(date_as_object=False, types_mapper=with_gaps.get)


def read_stata(path: Path, wanted: Wanted) -> RawTable:
    """Read a Stata file. Numbers that have value labels become categories, named by the labels."""
    with limits.open_unpacked(path, "rb") as file:
        limits.check_size(file.seek(0, 2), "binary")
        file.seek(0)
        content = BytesIO(file.read())
    try:
        with pd.read_stata(content, iterator=True) as reader:
            names = list(reader.variable_labels())
            kept = wanted.positions(names)
            for labels in reader.value_labels().values():  # pandas refuses codes that share a label
                labels.update({code: f"{label}\0{code}" for code, label in labels.items()})
            frame = reader.read(columns=[names[at] for at in kept], order_categoricals=False)
    except InputError:
        raise
    except (ValueError, struct.error) as error:
        raise InputError(f"this Stata file cannot be read: {' '.join(str(error).split())[:300]}") from None
    limits.check_shape(*frame.shape)
    text = [name for at, name in kept.items() if pd.api.types.is_string_dtype(frame[names[at]].dtype)]
    columns = {at: (name, _with_plain_labels(frame[names[at]])) for at, name in kept.items()}
    return RawTable(columns, data_rows(len(frame)), categories=dict.fromkeys(text, ()))


def _with_plain_labels(column: pd.Series) -> pd.Series:
    """Take the codes off a Stata column's labels again.

    If only some of its values have labels, it is left as numbers beside text, to be judged as a sheet's would be.
    """
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    plain = {value: value.partition("\0")[0] if isinstance(value, str) else value for value in column.cat.categories}
    values = column.astype(object).map(plain)
    if not all(isinstance(value, str) for value in plain):
        return values.astype(object)
    return values.astype(pd.CategoricalDtype(list(dict.fromkeys(plain.values()))))
