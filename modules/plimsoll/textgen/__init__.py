"""Coming from text-generation-webui: its flags, its data and its extensions."""
