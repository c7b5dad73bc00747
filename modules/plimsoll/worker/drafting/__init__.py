"""Speculative decoding: guessing a reply's next tokens, so that one step of the model can check several."""
