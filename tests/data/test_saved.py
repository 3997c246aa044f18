"""Every reader gives the same for a table, however it was saved."""

import numpy as np
import pytest

from tests.data.saving import READERS, WAYS, records, saved


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("reader", READERS)
def test_a_saved_table_gives_what_its_rows_give(tmp_path, reader, way):
    (read, columns), (suffix, write) = READERS[reader], WAYS[way]
    np.testing.assert_equal(read(saved(tmp_path / f"table.{suffix}", write(columns))), read(records(columns)))


@pytest.mark.parametrize("reader", READERS)
def test_the_comparison_sees_a_change_in_any_column(reader):
    read, columns = READERS[reader]
    for name, cells in columns.items():
        if len(set(cells)) > 1:
            with pytest.raises((AssertionError, ValueError)):
                np.testing.assert_equal(read(records(columns | {name: cells[:1] * 6})), read(records(columns)))
