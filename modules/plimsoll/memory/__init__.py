"""The hardware probe and the memory monitor."""
