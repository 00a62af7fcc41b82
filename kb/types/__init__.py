"""Plain types that every part shares. Nothing here reads a file or imports a numerical library."""
