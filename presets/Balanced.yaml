# Everyday questions and conversation.
temperature: 0.7
top_p: 0.95
