"""Holding a reply to a grammar, through llguidance."""
