"""Where all of the wall time went: by thread, line and scope. docs/reference/profile.md is the reference."""
