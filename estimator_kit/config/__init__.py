"""Options, and where they come from: flags, config files and the environment. Contacts nothing.

In reading order:

- `options` declares every setting.
- `parser` finds flags in any spelling, for every command.
- `flags` merges the train command's flags with the other sources, into `Options`.
- `replaced_parts` finds what a file has set for a part that a flag replaces.
- `file` reads and writes config files.
- `launch` adds what one of the job `services` says.
- `recipes` holds the defaults for fine-tuning.
"""
