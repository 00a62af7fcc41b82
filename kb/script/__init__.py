"""A stand-alone Python script that reads the user's file and trains the model that METAL would."""
