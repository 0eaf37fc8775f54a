"""What the binaries share: flags, messages, recipes and inputs."""
