"""The race: what to try next within a budget, and what to blend."""
