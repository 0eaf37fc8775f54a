"""The one table reader: from a file as people really save it, to headers, text and numbers."""
