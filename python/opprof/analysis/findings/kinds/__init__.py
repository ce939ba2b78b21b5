"""One module for each kind of finding, with its rule, its words and its advice."""
