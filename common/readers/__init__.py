"""From files, and from what Python calls are given, to the types of `common.data`."""
