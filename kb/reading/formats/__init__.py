"""One module for each kind of source. Each hands over a `RawTable`."""
