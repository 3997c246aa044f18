"""The one record that every verb returns, and its views."""
