"""Pictures in a chat: before they are sent, in the store, and in a prompt."""
