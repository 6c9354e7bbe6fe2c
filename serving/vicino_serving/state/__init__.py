"""What a server process holds between requests, and the tasks that keep it fresh."""
