"""Plain methods from the literature, under the same validation and calibration as our own."""
