"""MD1: what can be told about a dataset in a moment."""
