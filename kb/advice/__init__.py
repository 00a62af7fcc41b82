"""From MD1 and the stored knowledge to a ranking."""
