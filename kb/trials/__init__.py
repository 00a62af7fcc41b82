"""How a recipe is tested: the folds, the held-out answers and their scores."""
