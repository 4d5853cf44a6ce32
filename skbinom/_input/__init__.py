"""Reading what users pass, and saying what is wrong with it."""
