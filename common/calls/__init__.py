"""The calls that users make on a `ZeroShotModel`, by job."""
