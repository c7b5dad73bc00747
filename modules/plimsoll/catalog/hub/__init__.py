"""The Hugging Face hub: its names, its cache, searching it and downloading from it."""
