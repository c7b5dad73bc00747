"""Each option is declared once here; flags, settings, controls and the reference page follow from it."""
