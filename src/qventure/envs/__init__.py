"""One interface for a batch of environments, with Atari and Gymnasium behind it."""
