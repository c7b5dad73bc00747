"""From logits to the next token: small functions over candidates, chained in the order asked for."""
