"""Photos and texts to features: the pretrained networks, their files, and the cache."""
