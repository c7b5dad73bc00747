"""`import-textgen`: copies a user's things out of a textgen folder, which it only reads."""
