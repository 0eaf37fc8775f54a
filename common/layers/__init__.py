"""The Keras layers that all models share."""
