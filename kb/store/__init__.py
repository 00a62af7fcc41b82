"""The SQLite store. Its functions take an open database; `Store` opens one for each transaction."""
