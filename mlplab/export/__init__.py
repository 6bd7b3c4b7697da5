"""Using a trained model outside mlplab: predictions, scripts, weights and metrics. No torch."""
