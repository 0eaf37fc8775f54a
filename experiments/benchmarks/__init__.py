"""What `gzsl benchmark` times, and the baselines that it times beside the product."""
