"""The scorer and its parts: whitening, the posterior over prototypes, a pile, calibration."""
