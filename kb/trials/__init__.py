"""How a recipe is tested: the folds, the held-out predictions and their scores."""
