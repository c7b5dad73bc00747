"""What a model's files say: its facts, its shape and the sampling that it recommends."""
