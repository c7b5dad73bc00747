"""Groups of flags, and the file that can stand for them."""
