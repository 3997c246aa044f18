"""Moved to `log_table`."""

from proxygap.data.log_table import LogTable, by_column, by_row

__all__ = ["LogTable", "by_column", "by_row"]
