"""One reader for each source of data. Every reader returns a `Dataset`."""
