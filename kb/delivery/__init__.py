"""A trained model: how it is put together, saved, converted and used on new rows."""
