"""What the driver and the builders both use, besides the contract."""
