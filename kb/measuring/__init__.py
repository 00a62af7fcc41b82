"""MD2: the algorithm catalogue, and running it under limits."""
