"""From a user's file or frame to a typed table, and from a new file to the same columns."""
