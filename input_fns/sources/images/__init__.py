"""Encoded images and segmentation masks, in folders or inside records."""
