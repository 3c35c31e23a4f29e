"""What a built model_fn needs to behave alike on every device."""
