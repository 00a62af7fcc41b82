"""How good one model is, what drives it, and how it reads."""
