"""From a user's file or frame to a dataset: reading, typing and column roles."""
