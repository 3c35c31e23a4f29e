"""The work behind `compare`: runs a script on two stacks, and tells where they part."""
