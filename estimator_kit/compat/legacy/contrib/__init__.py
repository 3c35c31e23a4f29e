"""`tf.contrib`: a catalogue of where its names live today, and the few that needed writing."""
