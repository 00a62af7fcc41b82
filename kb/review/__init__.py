"""The review of a delivered model on later rows: its score against its promise, a rival, and drift."""
