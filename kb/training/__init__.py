"""The estimators that model files name."""
