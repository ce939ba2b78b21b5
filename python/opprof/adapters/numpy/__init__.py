"""The NumPy adapter: `catalog` says what is known of each op, and `hooks` attaches to them."""
