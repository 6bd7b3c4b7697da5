"""One small class for each finding, with its thresholds and the reasons for them."""
