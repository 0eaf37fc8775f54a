"""The commands: one absl binary each."""
