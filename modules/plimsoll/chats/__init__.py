"""Chats: what is stored, and the replies that are being written."""
