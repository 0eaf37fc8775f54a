"""One module for each earlier format. Each only maps saved values onto today's variables."""
