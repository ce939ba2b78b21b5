"""`try_fixes`: copies what costly lines read, then times each finding's fixes in another process."""
