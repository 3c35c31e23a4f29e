"""What all sources share: their base classes, settings, fitted state and storage of rows."""
