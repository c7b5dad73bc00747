"""What the soak and the kills share."""
