"""MD1: what can be told about a table in a moment."""
