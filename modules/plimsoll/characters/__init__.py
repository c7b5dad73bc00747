"""Characters and the user's personas: their files, and the words that they put into a prompt."""
