"""The page. It parses input, calls the App and shows state."""
