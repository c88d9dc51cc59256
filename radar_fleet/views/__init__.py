"""Read models shared by every face."""
