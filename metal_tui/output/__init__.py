"""Tables and text as people read them, shared by the commands and the app."""
