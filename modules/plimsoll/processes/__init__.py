"""Child processes that speak typed messages, report how they died, and never outlive the app."""
