"""Train a delivered model again on its grown table, and decide whether the new one may take its place."""
