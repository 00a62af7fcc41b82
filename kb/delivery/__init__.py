"""What a client takes away: a model, its file, and a script."""
