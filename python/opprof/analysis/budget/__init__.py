"""Where all of the wall time went: by thread, line and scope. docs/budget.md is the reference."""
