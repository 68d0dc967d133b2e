"""A battery-limited robot that must cover a terrain, and the agents that plan for it."""
