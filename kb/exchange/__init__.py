"""Knowledge as files: import, export and the shipped repository, which all share one format."""
