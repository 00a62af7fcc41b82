"""The algorithms, their features and folds, the workers that train them, and the files that deliver them."""
