"""A module for each command, in the form of `parsing.Command`."""
