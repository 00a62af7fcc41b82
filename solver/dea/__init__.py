"""Data envelopment analysis: preferences, Pyomo programmes, back ends and rankings. See docs/method.md."""
