"""The public calls, which turn names into parts and join them."""
