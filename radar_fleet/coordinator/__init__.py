"""The steps of the loop, and the process that drives them."""
