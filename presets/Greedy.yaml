# Always the likeliest token, so the same prompt gives the same reply.
temperature: 0
