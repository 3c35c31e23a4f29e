"""Options, and where they come from: flags, config files and the environment. Contacts nothing."""
