"""Making a GGUF file or an MLX folder from another model."""
