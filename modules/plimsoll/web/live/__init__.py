"""The one WebSocket of a page: feeds carry changes down, actions come up."""
