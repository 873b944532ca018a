"""A limit on the memory that a stored table may take, since a small parquet file can unpack to a huge size."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fairbench.core.errors import InputError

MAX_TABLE_BYTES = 4_000_000_000
"""The memory that one table or outcome may take once it is read."""


def check_size(file: pq.ParquetFile, path: Path) -> None:
    """Refuse a parquet file whose numbers alone would pass the limit, without reading them."""
    row_bytes = sum(
        max(kind.bit_width // 8, 1) if pa.types.is_primitive(kind) else 8 for kind in file.schema_arrow.types
    )
    groups = [file.metadata.row_group(at) for at in range(file.metadata.num_row_groups)]
    n_rows, unpacked_bytes = sum(group.num_rows for group in groups), sum(group.total_byte_size for group in groups)
    _require_room(max(n_rows * row_bytes, unpacked_bytes), path)
    if any(pa.types.is_nested(kind) for kind in file.schema_arrow.types):
        raise ValueError("a column holds lists")


def read_within_limits(file: pq.ParquetFile, path: Path) -> pa.Table:
    """Read a table, and refuse it if its text would take more memory than the limit.

    The file must be opened with `read_dictionary`, which holds each distinct string once. The full size of the text can
    then be worked out before the strings are expanded.
    """
    check_size(file, path)
    table = file.read()
    texts = [chunk for column in table.columns if pa.types.is_dictionary(column.type) for chunk in column.chunks]
    if sum(len(chunk) * chunk.dictionary.nbytes for chunk in texts) <= MAX_TABLE_BYTES:  # a quick upper bound
        return table
    lengths = (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in texts)
    _require_room(sum(lengths), path)
    return table


def _require_room(n_bytes: int, path: Path) -> None:
    if n_bytes > MAX_TABLE_BYTES:
        raise InputError(f"{path} would take more than the limit of {MAX_TABLE_BYTES / 1e9:g} GB of memory")
