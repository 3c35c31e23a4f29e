"""Encoded images and segmentation masks, in folders or inside records.

In reading order:

- `image_source` is the source of image files, which `folders` finds with their classes or masks.
- `format_fitting` learns from a sample the `ImageFormat` of `decoding`: a shape, and a reading.
- `image_encoder` keeps the formats with the run.
- `readings` has the two ways of reading a file: as a viewer shows it, or as it is stored.
- `headers` tells what a file is, and `inspection` whether it fits the format.
- `pixels`, `masks` and `orientation` are the graph functions that decode, with the byte
  operations of `encoded`.
"""
