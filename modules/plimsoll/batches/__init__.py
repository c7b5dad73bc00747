"""Running a file of prompts."""
