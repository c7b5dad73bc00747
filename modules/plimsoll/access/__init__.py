"""Who may reach the page and the API."""
