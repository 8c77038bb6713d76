"""Using a trained model: embedding, evaluating, identifying and exporting."""
