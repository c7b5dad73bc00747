"""LoRA adapters: finding, reading, matching and converting them. `shelf.py` is the way in."""
