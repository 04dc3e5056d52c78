"""The geometric prior: rays, projection, calibration and simulated chips."""
